CREATE TABLE public.outbox (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    aggregatetype character varying(255) NOT NULL,
    aggregateid character varying(255) NOT NULL,
    type character varying(255) NOT NULL,
    payload jsonb,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    schema_version integer DEFAULT 1 NOT NULL
);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
CREATE INDEX outbox_created_at_idx ON public.outbox USING btree (created_at);
CREATE PUBLICATION walpost WITH (publish = 'insert', publish_via_partition_root = true);
ALTER PUBLICATION walpost ADD TABLE ONLY public.outbox;
