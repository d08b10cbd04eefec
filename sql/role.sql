-- All that `walpost run` needs. Run it as a superuser in the outbox's database, then give the role
-- a password (in psql: \password walpost). On RDS and Aurora, leave out REPLICATION and
-- GRANT rds_replication TO walpost.
CREATE ROLE walpost LOGIN REPLICATION;
GRANT USAGE ON SCHEMA public TO walpost;
GRANT SELECT ON public.outbox TO walpost;

-- Only the table's owner can publish it, so this role cannot. With the publication in place, the
-- role can do the rest of `walpost init` itself.
CREATE PUBLICATION walpost FOR TABLE public.outbox
  WITH (publish = 'insert', publish_via_partition_root = true);
