"""What people and other programs are shown: alerts, the report, metrics and notebooks."""
