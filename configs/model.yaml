# yaml-language-server: $schema=monitor.schema.json
# A model in production: its scores, its accuracy and its calibration, overall and in each clinic.
# predictions/ holds a row for each prediction: scored_at, clinic, score, and the label once it is known.
name: readmission-model
data:
  path: predictions/
  # A label takes 30 days to arrive. A week is audited once, so wait for them.
  window: {column: scored_at, every: 1w, delay: 30d}
columns:
  clinic: {categories: [north, south, east, west], tolerance: 0.1}
  score: {bounds: [0, 1], tolerance: 0.03}
  # A label that has not arrived makes these missing.
  right: {derive: {agrees: [score, label], threshold: 0.5}, categories: [true, false], tolerance: 0.02}
  brier: {derive: {squared_difference: [score, label]}, bounds: [0, 1], tolerance: 0.02}
segments: [clinic]
reference: {from: 2024-01-01, to: 2024-02-19, release: {epsilon: 1}}
test: {epsilon: 1, alpha: 0.01}
budget: {epsilon: 3}
