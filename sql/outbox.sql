-- Insert an event here in the same transaction as the change that it tells of.
CREATE TABLE public.outbox (
  id             uuid         PRIMARY KEY DEFAULT gen_random_uuid(),
  aggregatetype  varchar(255) NOT NULL,  -- chooses the topic
  aggregateid    varchar(255) NOT NULL,  -- the key: its events stay in order
  type           varchar(255) NOT NULL,
  payload        jsonb,
  -- Not now(), which would give every event of a transaction the same time.
  created_at     timestamptz  NOT NULL DEFAULT clock_timestamp(),
  schema_version integer      NOT NULL DEFAULT 1
);
CREATE INDEX ON public.outbox (created_at);
