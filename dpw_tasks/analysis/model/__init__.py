"""A model's metrics and their verdict, from summaries alone."""
