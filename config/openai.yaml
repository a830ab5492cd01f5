# OpenAI's API: models, completions and files. Agents use <gateway>/openai as their base URL.
upstreams:
  openai:
    url: https://api.openai.com/v1
    headers:
      Authorization: Bearer ${OPENAI_API_KEY}
    error_style: object
    encoded_slashes: true            # in the ids of models on compatible servers
    timeout: 10m
    refuse:
      - ANY /organization/{rest*}
    tools:
      get_models:
        description: The models, or one.
        route: [GET /models, "GET /models/{model}"]
        ambient: true
      create_chat_completion:        # a write, because it costs money and must not be repeated unasked
        description: A model's answer to messages.
        route: POST /chat/completions
        effect: write
        record: [model]
        limit: 60/minute
      create_response:
        description: A model's answer to an input.
        route: POST /responses
        effect: write
        record: [model]
        limit: 60/minute
      create_embeddings:
        description: Vectors for texts.
        route: POST /embeddings
        effect: write
      get_files:
        description: The uploaded files, or one.
        route: [GET /files, "GET /files/{file}"]
      upload_file:                   # data leaves for good, so a human sees each file
        description: Uploads a file.
        route: POST /files
      delete_file:
        description: Deletes a file.
        route: DELETE /files/{file}
