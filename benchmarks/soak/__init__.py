"""Five minutely monitors under `dpw serve` for 20 minutes, while things around them break."""
