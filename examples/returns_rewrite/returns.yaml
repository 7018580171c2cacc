contract: returns
language: calls
invariant: The new service decides each return as the old one does, and leaves the same rows behind.
assumptions:
  - One client at a time.
generate:
  length: [10, 30]
  definitions:
    sku: {enum: [kettle, lamp]}
  operations:
    restock:
      http: POST /stock/{sku}
      arguments:
        sku: {$ref: "#/definitions/sku"}
        count: {type: integer, minimum: 1, maximum: 100}
    submit_return:
      http: POST /returns
      arguments:
        sku: {$ref: "#/definitions/sku"}
        amount: {type: number, minimum: 0.01, maximum: 5000, multipleOf: 0.01}
        tier: {enum: [standard, vip]}
        damaged: boolean
        wants: {enum: [refund, replacement]}
  probes:
    stock:
      sql: SELECT sku, sellable, quarantined FROM stock ORDER BY sku
    returns:
      sql: SELECT id, status, amount FROM returns ORDER BY id
