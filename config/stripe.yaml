# Stripe's API, for support work: customers, payments, refunds and subscriptions. Agents use <gateway>/stripe.
# The Stripe-Account and Stripe-Context headers, which act for another account, are refused until pass_headers has them.
upstreams:
  stripe:
    url: https://api.stripe.com
    headers:
      Authorization: Bearer ${STRIPE_KEY}
    error_style: object
    refuse:                          # they send money out, or events elsewhere
      - ANY /v1/payouts/{rest*}
      - ANY /v1/transfers/{rest*}
      - ANY /v1/webhook_endpoints/{rest*}
    tools:
      get_balance:
        description: The account's balance.
        route: GET /v1/balance
      list_customers:
        description: Customers, newest first.
        route: GET /v1/customers
        limit: 60/minute
      search_customers:
        description: Finds customers by a query.
        route: GET /v1/customers/search
        limit: 60/minute
      get_customer:
        description: One customer.
        route: GET /v1/customers/{customer}
      create_customer:
        description: Adds a customer.
        route: POST /v1/customers
        effect: write
        body_format: form
        rules: &no_credit
          - when: has(args.balance) || has(args.account_balance)    # its name under an older Stripe-Version
            then: step_up
            message: A balance is credit towards the customer's next invoices.
          - when: has(args.coupon) || has(args.promotion_code)
            then: step_up
            message: This is a discount on the customer's next invoices.
      update_customer:
        description: Edits a customer.
        route: POST /v1/customers/{customer}
        effect: write
        body_format: form
        rules: *no_credit
      delete_customer:
        description: Deletes a customer, and cancels their subscriptions.
        route: DELETE /v1/customers/{customer}
      get_charges:
        description: Charges, or one.
        route: [GET /v1/charges, "GET /v1/charges/{charge}"]
      get_payment_intents:
        description: Payments, or one.
        route: [GET /v1/payment_intents, "GET /v1/payment_intents/{intent}"]
      get_invoices:
        description: Invoices, or one.
        route: [GET /v1/invoices, "GET /v1/invoices/{invoice}"]
      get_subscriptions:
        description: Subscriptions, or one.
        route: [GET /v1/subscriptions, "GET /v1/subscriptions/{subscription}"]
      cancel_subscription:
        description: Cancels a subscription at once.
        route: DELETE /v1/subscriptions/{subscription}
      get_refunds:
        description: Refunds, or one.
        route: [GET /v1/refunds, "GET /v1/refunds/{refund}"]
      create_refund:
        description: Refunds an amount, in the currency's smallest unit, of a charge or a payment_intent.
        route: POST /v1/refunds
        permission: stripe:refund
        body_format: form
        record: [charge, payment_intent]
        limit: 20/day
        rules:
          - when: "!has(args.amount) || double(args.amount) > 50000.0"    # with no amount, Stripe refunds it all
            then: deny
            message: A refund must state its amount, which is 50000 at most.
