"""The agents' HTTP surface. It only parses and renders."""
