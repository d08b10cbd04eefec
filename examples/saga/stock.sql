CREATE TABLE shelf (copies integer NOT NULL);
INSERT INTO shelf VALUES (12);

CREATE FUNCTION handle(type text, payload jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF type = 'PaymentTaken' THEN
    UPDATE shelf SET copies = copies - 1 WHERE copies > 0;
    PERFORM emit('stock', CASE WHEN found THEN 'StockReserved' ELSE 'OutOfStock' END, payload);
  END IF;
END $$;
