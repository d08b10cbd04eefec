-- For outbox.columns.sent, which source: poll needs. The role needs UPDATE on this column.
ALTER TABLE public.outbox ADD COLUMN sent_at timestamptz;
-- Keeps the search for unsent rows short, however large the table grows.
CREATE INDEX ON public.outbox (created_at) WHERE sent_at IS NULL;
