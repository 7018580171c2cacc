contract: shop
language: calls
invariant: An order takes its stock, or is refused and leaves nothing behind.
assumptions:
  - One client at a time.
generate:
  length: [20, 60]
  definitions:
    sku: {type: string, pattern: "^[a-z]{1,8}$"}
    count: {type: integer, minimum: 1, maximum: 100}
  operations:
    restock:
      http: POST /stock/{sku}
      arguments:
        sku: {$ref: "#/definitions/sku"}
        count: {$ref: "#/definitions/count"}
    order:
      http: POST /orders
      arguments:
        sku: {$ref: "#/definitions/sku"}
        count: {$ref: "#/definitions/count"}
      binds: order.id
    cancel:
      http: DELETE /orders/{order_id}
      arguments:
        order_id: {handle: order}
  probes:
    orders:
      sql: SELECT id, sku, count FROM orders
  invariants:
    stock_is_never_negative:
      sql: SELECT sku FROM stock WHERE count < 0
      expect: {maxItems: 0}
compare:
  ignore: [placed_at]
  ids: [orders.id]
  errors:
    OutOfStockError: [409]
    KeyError: [404]
