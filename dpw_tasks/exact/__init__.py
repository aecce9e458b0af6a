"""All that sees rows or exact counts. What it computes leaves only as a `Sensitive`, through a `Grant`."""
