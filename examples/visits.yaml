# The monitor that the Airflow and Dagster examples run. dbt/visits.yaml is the same on a warehouse's table.
name: visits
data:
  path: visits.parquet
  window: {column: seen_at, every: 1d}
columns:
  age: {bounds: [0, 120], tolerance: 2, measured_in: years}
reference: {window: 2024-01-01, release: {epsilon: 1}}
test: {epsilon: 1, alpha: 0.0001}
budget: {epsilon: 10}
