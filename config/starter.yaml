# Remit's settings and catalogue. `remit check` validates this file; SIGHUP makes `remit serve` reload it.

# listen:                        # these are the defaults
#   agents: 127.0.0.1:8080
#   admin: 127.0.0.1:8081
#   metrics: 127.0.0.1:9464
# database_url: ${DATABASE_URL}  # without it, a private PostgreSQL lives in .remit/

# upstreams:
#   crm:                         # agents call http://localhost:8080/crm/...
#     url: https://crm.example.com/v1
#     headers:
#       Authorization: Bearer ${CRM_TOKEN}
#     tools:
#       get_contact:             # its full name is crm_get_contact; it needs crm:read
#         route: GET /contacts/{id}
#       update_contact:          # needs crm:write, and a credential with writes on
#         route: PATCH /contacts/{id}
#         effect: write
#       delete_contact:          # with no effect given it is irreversible: a human approves each call
#         route: DELETE /contacts/{id}
