- id: agw-guard-selftest
  name: agw-guard selftest
  description: Judge the examples in agw-guard's rules and in this repository's policy files
  entry: agw-guard selftest
  language: rust
  files: (^|/)agw/policies/[^/]+\.toml$
  always_run: true
  require_serial: true
