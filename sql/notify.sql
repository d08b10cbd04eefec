-- Optional, for source: poll. It wakes the pollers at each commit, which otherwise look ten times a
-- second. PostgreSQL commits notifying transactions one at a time, and cannot PREPARE them.
CREATE FUNCTION public.walpost_notify() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NOTIFY walpost;
  RETURN NULL;
END $$;

CREATE TRIGGER walpost_notify AFTER INSERT ON public.outbox
  FOR EACH STATEMENT EXECUTE FUNCTION public.walpost_notify();
