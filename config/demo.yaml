# What `remit demo` serves. Port 0 takes any free port.
listen:
  agents: 127.0.0.1:0
  admin: 127.0.0.1:0
  metrics: 127.0.0.1:0

upstreams:
  crm:
    url: ${CRM_URL}
    headers:
      Authorization: Bearer ${CRM_TOKEN}
    tools:
      get_contact:
        route: GET /contacts/{id}
      update_contact:
        route: PATCH /contacts/{id}
        effect: write
      refund:
        route: POST /refunds
        permission: billing:refund
        resource: "{args.charge}"
        record: [amount]
      export:
        route: GET /export
