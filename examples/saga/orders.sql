CREATE TABLE orders (
  id       serial  PRIMARY KEY,
  customer text    NOT NULL,
  price    integer NOT NULL DEFAULT 10,
  state    text    NOT NULL DEFAULT 'placed'
);

-- Every third order is Bob's.
CREATE FUNCTION place_order() RETURNS void LANGUAGE sql AS $$
  WITH placed AS (
    INSERT INTO orders (customer)
    SELECT CASE count(*) % 3 WHEN 0 THEN 'bob' ELSE 'ada' END FROM orders RETURNING *)
  SELECT emit('order', 'OrderPlaced', to_jsonb(placed) - 'state') FROM placed
$$;

CREATE FUNCTION handle(type text, payload jsonb) RETURNS void LANGUAGE sql AS $$
  UPDATE orders SET state = ending.state
  FROM (VALUES ('StockReserved', 'completed'), ('PaymentDeclined', 'declined'),
               ('PaymentRefunded', 'cancelled')) ending(event, state)
  WHERE ending.event = type AND id = (payload ->> 'id')::integer
$$;
