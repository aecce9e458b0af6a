"""Sites compared from their exports alone. docs/sites.md gives the method."""
