site_name: jaxenv
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs]
extra_css: [tables.css]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Home: index.md
  - Start:
      - start/install.md
      - start/tutorial.md
      - start/coming-from.md
      - start/concepts.md
  - Environments:
      - All environments: environments/index.md
      - environments/classic-control.md
      - environments/lunar-lander.md
      - environments/mujoco.md
      - environments/dm-control.md
      - environments/toy-text.md
      - environments/bsuite.md
      - environments/minatar.md
      - environments/minigrid.md
      - environments/games.md
      - environments/craftax.md
      - environments/board-games.md
      - environments/cooperation.md
      - environments/multi-agent.md
      - environments/courier.md
  - Guides:
      - guides/write-an-env.md
      - guides/your-own-robot.md
      - guides/make-it-fast.md
      - guides/wrappers.md
      - guides/several-agents.md
      - guides/resets-and-curricula.md
      - guides/replay-and-datasets.md
      - guides/devices-and-hosts.md
  - Training:
      - training/train-and-evaluate.md
      - training/sweeps-and-figures.md
      - training/change-ppo.md
      - training/write-an-algorithm.md
      - training/ppo-and-cleanrl.md
  - Interop:
      - interop/jax-libraries.md
      - interop/python-interfaces.md
      - interop/simulators.md
  - Benchmarks:
      - Summary: benchmarks/index.md
      - benchmarks/baselines.md
      - benchmarks/tables.md
  - Reference:
      - API:
          - reference/api/jaxenv.md
          - reference/api/specs.md
          - reference/api/ops.md
          - reference/api/wrappers.md
          - reference/api/render.md
          - reference/api/learn.md
          - reference/api/data.md
          - reference/api/testing.md
          - reference/api/interop.md
      - reference/command-line.md
      - reference/file-formats.md
      - reference/troubleshooting.md
      - reference/changelog.md
  - Internals:
      - internals/layers.md
      - internals/action.md
      - internals/setting.md
      - internals/resets.md
      - internals/keys.md
      - internals/physics.md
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
