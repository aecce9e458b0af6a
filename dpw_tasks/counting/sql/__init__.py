"""Count inside a database: one statement bins the rows, bounds each person, and sends back counts."""
