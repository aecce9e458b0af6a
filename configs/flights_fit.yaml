# yaml-language-server: $schema=monitor.schema.json
# Goodness of fit: each month of the demo's flights against a planning model, with no reference rows.
# Run `dpw demo` first, which unpacks the data.
name: flights-fit
data:
  path: ../dpw-demo/flights.csv
  window: {column: time_hour, every: 1mo, timezone: America/New_York}
columns:
  air_time: {bounds: [20, 420], tolerance: 15, measured_in: minutes, missing_tolerance: 0.08}
  origin: {categories: [EWR, JFK, LGA], tolerance: 0.02}
reference:
  distribution:
    air_time: {name: lognorm, s: 0.65, scale: 125}
    origin: {EWR: 0.36, JFK: 0.34, LGA: 0.30}
test: {epsilon: 1, alpha: 0.001}
# The same rows as flights.yaml, so the same budget.
budget: {dataset: flights, epsilon: 3}
