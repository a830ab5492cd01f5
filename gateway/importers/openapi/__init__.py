"""From Swagger 2.0 and OpenAPI 3.0 and 3.1 to a catalogue. A description may be wrong, or hostile."""
