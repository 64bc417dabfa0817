- id: agw-guard-selftest
  name: agw-guard selftest
  description: Judge the examples in agw-guard's rules and in this repository's policy files
  # The language `rust` would build the worker too.
  entry: hooks/pre-commit
  language: script
  files: (^|/)agw/policies/[^/]+\.toml$
  always_run: true
  require_serial: true
