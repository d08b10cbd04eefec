CREATE TABLE public.outbox (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    aggregatetype character varying(255) NOT NULL,
    aggregateid character varying(255) NOT NULL,
    type character varying(255) NOT NULL,
    payload jsonb,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    schema_version integer DEFAULT 1 NOT NULL
);
CREATE TABLE public.walpost_quarantine (
    relay text NOT NULL,
    commit_lsn pg_lsn NOT NULL,
    ordinal bigint NOT NULL,
    format_version smallint NOT NULL,
    lane bytea NOT NULL,
    event_id text NOT NULL,
    topic text NOT NULL,
    key bytea,
    record bytea NOT NULL,
    lacks text,
    problem text,
    parked_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT walpost_quarantine_check CHECK (((lacks IS NULL) OR (problem IS NOT NULL))),
    CONSTRAINT walpost_quarantine_lacks_check CHECK ((lacks = ANY (ARRAY['topic'::text, 'content'::text])))
);
CREATE TABLE public.walpost_quarantine_mark (
    relay text NOT NULL,
    parked_lsn pg_lsn NOT NULL
);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.walpost_quarantine_mark
    ADD CONSTRAINT walpost_quarantine_mark_pkey PRIMARY KEY (relay);
ALTER TABLE ONLY public.walpost_quarantine
    ADD CONSTRAINT walpost_quarantine_pkey PRIMARY KEY (relay, commit_lsn, ordinal);
CREATE INDEX outbox_created_at_idx ON public.outbox USING btree (created_at);
CREATE INDEX walpost_quarantine_relay_sha256_commit_lsn_ordinal_idx ON public.walpost_quarantine USING btree (relay, sha256(lane), commit_lsn, ordinal);
CREATE PUBLICATION walpost WITH (publish = 'insert', publish_via_partition_root = true);
ALTER PUBLICATION walpost ADD TABLE ONLY public.outbox;
