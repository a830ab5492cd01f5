# The container's settings and catalogue. `docker compose kill -s HUP remit` reloads it.
listen: # every address of the container; compose.yaml says which are published
  agents: 0.0.0.0:8080
  admin: 0.0.0.0:8081
  metrics: 0.0.0.0:9464
database_url: postgresql://remit_owner@postgres/remit # the password is in PGPASSWORD
state_dir: /var/lib/remit

# upstreams:
#   crm:
#     url: https://crm.example.com/v1
#     headers:
#       Authorization: Bearer ${CRM_TOKEN} # from upstreams.env
#     tools:
#       get_contact:
#         route: GET /contacts/{id}
