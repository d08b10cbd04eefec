-- The consumer's half of the pattern. These go in the first schema of the search path.

-- Each event once. `walpost inbox` fills it, or a consumer of your own calls inbox_claim.
CREATE TABLE inbox (
  position        bigint      GENERATED ALWAYS AS IDENTITY PRIMARY KEY,  -- the order to work in
  topic           text        NOT NULL,
  source          text        NOT NULL DEFAULT '',  -- a CloudEvent's source
  id              text        NOT NULL,             -- a uuid, an integer or any other text
  key             text,
  headers         jsonb,
  payload         text,
  payload_bytes   bytea,                            -- in its place, if it is not text
  kafka_partition integer,
  kafka_offset    bigint,
  received_at     timestamptz NOT NULL DEFAULT now(),
  processed_at    timestamptz,                      -- set it in the transaction that does the work
  format_version  smallint    NOT NULL DEFAULT 1,
  UNIQUE (topic, source, id)
);
CREATE INDEX ON inbox (position) WHERE processed_at IS NULL;
CREATE INDEX ON inbox (processed_at) WHERE processed_at IS NOT NULL;

-- Where `walpost inbox` reads on. It changes in the same transaction as the table above.
CREATE TABLE inbox_offsets (
  topic           text     NOT NULL,
  kafka_partition integer  NOT NULL,
  next_offset     bigint   NOT NULL,
  format_version  smallint NOT NULL DEFAULT 1,
  topic_id        text,  -- Kafka's, which tells the topic from a later one of the same name
  PRIMARY KEY (topic, kafka_partition)
);

-- True the first time that it meets an event. Call it in the transaction that does the event's work.
CREATE FUNCTION inbox_claim(topic text, id text, source text DEFAULT '') RETURNS boolean
BEGIN ATOMIC
  WITH claimed AS (
    INSERT INTO inbox (topic, source, id, processed_at) VALUES ($1, $3, $2, now())
    ON CONFLICT DO NOTHING RETURNING 1)
  SELECT EXISTS (SELECT FROM claimed);
END;
CREATE FUNCTION inbox_claim(topic text, id uuid, source text DEFAULT '') RETURNS boolean
  RETURN inbox_claim($1, $2::text, $3);
CREATE FUNCTION inbox_claim(topic text, id bigint, source text DEFAULT '') RETURNS boolean
  RETURN inbox_claim($1, $2::text, $3);
