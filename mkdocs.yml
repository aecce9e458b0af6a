site_name: dpw
site_description: Drift monitoring for sensitive tables, under differential privacy
site_dir: build/site
use_directory_urls: false
strict: true
exclude_docs: |
  *.py
  __pycache__/

# Under `strict`, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: mkdocs
  color_mode: auto
  highlightjs: false  # its script would come from another host

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/first-monitor.md
      - tutorials/first-alert.md
      - tutorials/keep-it-running.md
  - Guides:
      - guides/budget.md
      - guides/warehouse.md
      - guides/people.md
      - guides/model.md
      - guides/segments.md
      - guides/sites.md
      - guides/by-hand.md
      - guides/pipelines.md
      - guides/deploy.md
      - guides/on-call.md
  - How it works:
      - how-it-works/audit.md
      - how-it-works/usual.md
      - how-it-works/privacy.md
  - Reference:
      - reference/settings.md
      - reference/commands.md
      - reference/output.md
      - reference/library.md
      - reference/config.md
      - reference/discovery.md
      - reference/data.md
      - reference/databases.md
      - reference/columns.md
      - reference/references.md
      - reference/over-time.md
      - reference/ledger.md
      - reference/membership.md
      - reference/alerts.md
      - reference/report.md
      - reference/exports.md
      - reference/operations.md
  - Methods:
      - methods/privacy.md
      - methods/membership.md
      - methods/statistics.md
      - methods/summaries.md
      - methods/history.md
      - methods/model.md
      - methods/discovery.md
      - methods/accounting.md
      - methods/detection.md
      - methods/power.md
      - methods/sites.md
      - methods/speed.md
      - methods/operations.md
      - methods/paper.md
      - methods/architecture.md
