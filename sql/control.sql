-- For control.store: postgres. walpost creates both tables if its role may. Otherwise run this as
-- the schema's owner, and grant that role SELECT, INSERT, UPDATE and DELETE on them. Relays may
-- share the tables.

-- Checkpoints and operators' orders.
CREATE TABLE IF NOT EXISTS public.walpost_control (
  relay      text   NOT NULL,
  key_hash   bytea  NOT NULL,  -- a key can be longer than an index entry may be
  key        bytea  NOT NULL,
  generation bigint,           -- of a checkpoint
  revision   bigint NOT NULL,  -- counts the writes to this key
  record     bytea  NOT NULL,  -- a walpost.ControlRecord, which has the format's version
  PRIMARY KEY (relay, key_hash)
);

-- Each row is a walpost.ReceiptBatch.
CREATE TABLE IF NOT EXISTS public.walpost_receipts (
  relay          text        NOT NULL,
  stored_at      timestamptz NOT NULL,
  id             bigint      GENERATED ALWAYS AS IDENTITY,
  destination    text        NOT NULL,  -- that took the events; empty for Kafka
  format_version integer     NOT NULL,
  kind           integer     NOT NULL,
  oldest_us      bigint,
  newest_us      bigint,
  receipts       bytea       NOT NULL,
  PRIMARY KEY (relay, stored_at, id)
);
