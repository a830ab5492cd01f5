"""The human surface: the API and the pages. It only parses and renders; `control` decides."""
