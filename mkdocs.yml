site_name: jaxenv
theme: readthedocs
exclude_docs: |
  *.py
  __pycache__/
validation:
  anchors: warn
nav:
  - index.md
  - tutorial.md
  - coming-from.md
  - troubleshooting.md
  - episodes.md
  - writing-an-environment.md
  - ops.md
  - specs.md
  - environments.md
  - bodies.md
  - dm-control.md
  - lunar-lander.md
  - craftax.md
  - wrappers.md
  - agents.md
  - boards.md
  - cooperation.md
  - starts.md
  - levels.md
  - training.md
  - experiments.md
  - ppo.md
  - algorithms.md
  - run-folders.md
  - data.md
  - exports.md
  - interop.md
  - scaling.md
  - command-line.md
  - baselines.md
  - performance.md
  - api.md
  - changelog.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_if_no_docstring: true
            filters: ["!^_", "!^tree_", "!^setup$"]
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            inherited_members: [replace, sample_transitions, sample_trajectories, sample_sequences, spec, capacity, size]
            extensions: [docs/api_extension.py]
