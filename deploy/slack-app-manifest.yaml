# Create the app from this manifest at api.slack.com/apps, with your `public_url` in `request_url`.
display_information:
  name: Draftgate
  description: Approve or reject the messages that your automations propose.
features:
  bot_user:
    display_name: Draftgate
oauth_config:
  scopes:
    bot:
      - chat:write
settings:
  interactivity:
    is_enabled: true
    request_url: https://drafts.example.com/v1/slack/interactions
  socket_mode_enabled: false
  token_rotation_enabled: false
