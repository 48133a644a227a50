# Uses the tools that `pip install -e ".[lint]"` provides.
repos:
  - repo: local
    hooks:
      - { id: ruff, name: ruff check, entry: ruff check, language: system, types: [python] }
      - { id: format, name: ruff format, entry: ruff format, language: system, types: [python] }
      - { id: mypy, name: mypy, entry: mypy, language: system, pass_filenames: false }
      - { id: layers, name: layers, entry: lint-imports, language: system, pass_filenames: false }
