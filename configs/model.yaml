# yaml-language-server: $schema=monitor.schema.json
# A model in production: its AUC and its calibration, overall and in each clinic, before and after its labels arrive.
# predictions/ holds a row for each prediction: scored_at, clinic, score, and the label once it is known.
name: readmission-model
data:
  path: predictions/
  window: {column: scored_at, every: 1w}
model:
  score: score
  label: label
  threshold: 0.3
  label_delay: 30d  # until then a week's metrics are estimated from its scores
  tolerance: {auc: 0.02, calibration_error: 0.03}
columns:
  clinic: {categories: [north, south, east, west], tolerance: 0.1}
  score: {bounds: [0, 1], tolerance: 0.03}
segments: [clinic]
reference: {from: 2024-01-01, to: 2024-02-19, release: {epsilon: 1}}
test: {epsilon: 1, alpha: 0.01}
budget: {epsilon: 3}  # each week is audited twice
