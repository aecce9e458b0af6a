"""`dpw serve`: Prefect says when each monitor is due, and these modules see each run to its end."""
