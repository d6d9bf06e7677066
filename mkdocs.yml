site_name: l0glm
site_description: Best-subset selection in generalized linear models
strict: true

theme: readthedocs

nav:
  - Quick start: index.md
  - Choosing a criterion: criteria.md
  - Families and options: families.md
  - Results and plots: results.md
  - Deconvolution and channels: deconvolution.md
  - Frames, formulas and scikit-learn: ecosystem.md
  - Large data: large-data.md
  - The algorithm and its limits: algorithm.md
  - Benchmarks: benchmarks.md
  - API reference: reference.md
  - Coming from L0glm, abess or glmnet: migrating.md
  - Contributing: contributing.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            show_root_heading: true
            show_source: false
