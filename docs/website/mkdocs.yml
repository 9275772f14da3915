site_name: gridq
site_description: Watch Q-learning learn in a gridworld
docs_dir: ..
site_dir: ../../site
exclude_docs: |
  /website/
  /make_pictures.py
hooks: [reference.py]
plugins:
  - search
  - gridq
  - mkdocstrings:
      handlers:
        python:
          paths: [../.., ../../app]
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            separate_signature: true
            filters: ["!^_"]

nav:
  - index.md
  - Tutorials: [tutorials/first-run.md, tutorials/python.md]
  - How-to guides:
      - Experiment: [how-to/compare.md, how-to/edit-world.md, how-to/type-rule.md]
      - Teach:
          [how-to/teach.md, how-to/serve.md, how-to/write-lesson.md, how-to/exercises.md, how-to/worksheets.md,
          how-to/homework.md]
      - Publish: [how-to/figures.md, how-to/embed.md, how-to/sites.md]
      - Program: [how-to/notebooks.md, how-to/own-table.md, how-to/gymnasium.md, how-to/add-algorithm.md]
  - Reference:
      - The app:
          [reference/page.md, reference/lessons.md, reference/compare.md, reference/editor.md, reference/textbook.md,
          reference/classroom.md]
      - Names and formats:
          [reference/algorithms.md, reference/expressions.md, reference/worlds.md, reference/links.md,
          reference/lesson-file.md, reference/tables.md]
      - Publishing: [reference/widget.md, reference/export.md, reference/figures.md]
      - Programming:
          [reference/command-line.md, reference/python.md, reference/python-widget.md, reference/api.md,
          reference/development.md]
  - Explanation: [explanation/algorithms.md, explanation/exact.md, explanation/kernels.md, design.md, speed.md]
  - changelog.md

theme:
  name: material
  font: false # the reader's own fonts, so that the site asks nothing of any other
  features: [content.code.copy, navigation.footer, navigation.tabs]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: white
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: black

markdown_extensions:
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }
