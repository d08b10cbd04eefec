CREATE TABLE accounts (customer text PRIMARY KEY, balance integer NOT NULL);
INSERT INTO accounts VALUES ('ada', 1000), ('bob', 0);

-- Neither branch could bear to run twice. The inbox sees to it that neither does.
CREATE FUNCTION handle(type text, payload jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  price integer = payload ->> 'price';
BEGIN
  IF type = 'OrderPlaced' THEN
    UPDATE accounts SET balance = balance - price
    WHERE customer = payload ->> 'customer' AND balance >= price;
    PERFORM emit('payment', CASE WHEN found THEN 'PaymentTaken' ELSE 'PaymentDeclined' END, payload);
  ELSIF type = 'OutOfStock' THEN  -- the compensation
    UPDATE accounts SET balance = balance + price WHERE customer = payload ->> 'customer';
    PERFORM emit('payment', 'PaymentRefunded', payload);
  END IF;
END $$;
