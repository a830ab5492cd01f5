# Slack's Web API: reading channels and posting to them. Agents use <gateway>/slack/ as their base URL.
# Slack takes GET and POST alike, and its SDKs read with POST, so every tool states its effect.
upstreams:
  slack:
    url: https://slack.com/api
    headers:
      Authorization: Bearer ${SLACK_TOKEN}
    # Slack also takes a token from this field, JSON included. Passed on, it would hand Slack the agent's credential,
    # or let the agent act with another token.
    refuse_params: [token]
    refuse:
      - ANY /auth.revoke
      - ANY /apps.uninstall
    tools:
      auth_test:
        description: The account that the gateway acts as.
        route: [POST /auth.test, GET /auth.test]
        effect: read
        ambient: true                # Bolt calls it as it starts
      api_test:
        description: Whether Slack answers.
        route: [POST /api.test, GET /api.test]
        effect: read
        ambient: true
      list_channels:
        description: The channels of the workspace.
        route: [GET /conversations.list, POST /conversations.list]
        effect: read
      get_channel:
        description: One channel.
        route: [GET /conversations.info, POST /conversations.info]
        effect: read
      get_history:
        description: The messages of a channel.
        route: [GET /conversations.history, POST /conversations.history]
        effect: read
        record: [channel]
      get_replies:
        description: The messages of the thread at ts in a channel.
        route: [GET /conversations.replies, POST /conversations.replies]
        effect: read
        record: [channel]
      list_users:
        description: The people of the workspace.
        route: [GET /users.list, POST /users.list]
        effect: read
      get_user:
        description: One person.
        route: [GET /users.info, POST /users.info]
        effect: read
      post_message:
        description: Posts text to a channel.
        route: POST /chat.postMessage
        effect: write
        record: [channel]
        limit: 20/minute
        rules:                       # a courtesy: blocks and attachments can mention everyone too
          - when: has(args.text) && args.text.matches("[<][!](channel|here|everyone)")
            then: step_up
            message: This notifies everyone in the channel.
      update_message:
        description: Edits the message at ts in a channel.
        route: POST /chat.update
        effect: write
        record: [channel, ts]
      add_reaction:
        description: Reacts to a message.
        route: POST /reactions.add
        effect: write
      delete_message:
        description: Deletes the message at ts in a channel.
        route: POST /chat.delete
        effect: irreversible
        resource: "{args.channel}/{args.ts}"
      archive_channel:
        description: Archives a channel.
        route: POST /conversations.archive
        effect: irreversible
        resource: "{args.channel}"
