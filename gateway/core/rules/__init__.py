"""A tool's rules, bindings and limits. They only narrow."""
