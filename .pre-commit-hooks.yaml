# pre-commit installs a hook into an environment of its own, which has no torch. The dry run uses the
# project's environment, else the next `python` on PATH, and the hook fails when none has torch.
# `args: [--python, PATH]` names an interpreter; `args: [--no-dry-run]` runs only the rules.
- id: torchwise
  name: torchwise
  description: Find PyTorch mistakes without running the code
  entry: torchwise check
  language: python
  types_or: [python, jupyter]
  require_serial: true  # one torch for all the files
  minimum_pre_commit_version: "2.9.2"
