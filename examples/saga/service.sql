-- What the three services share. Each adds its tables and a function handle(type, payload).

CREATE FUNCTION emit(aggregate text, type text, payload jsonb) RETURNS void LANGUAGE sql AS $$
  INSERT INTO outbox (aggregatetype, aggregateid, type, payload) VALUES ($1, $3 ->> 'id', $2, $3)
$$;

-- An event's effect, the events that it causes and its tick in the inbox commit together.
CREATE PROCEDURE work() LANGUAGE plpgsql AS $$
DECLARE
  event inbox;
BEGIN
  FOR event IN SELECT * FROM inbox WHERE processed_at IS NULL ORDER BY position LIMIT 100 FOR UPDATE
  LOOP
    PERFORM handle(event.headers ->> 'type', event.payload::jsonb);
    UPDATE inbox SET processed_at = now() WHERE position = event.position;
  END LOOP;
END $$;
