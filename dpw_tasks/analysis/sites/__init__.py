"""Sites compared from their exports alone. docs/methods/sites.md gives the method."""
