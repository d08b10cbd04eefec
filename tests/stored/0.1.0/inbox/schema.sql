CREATE TABLE public.inbox (
    "position" bigint NOT NULL,
    topic text NOT NULL,
    source text DEFAULT ''::text NOT NULL,
    id text NOT NULL,
    key text,
    headers jsonb,
    payload text,
    payload_bytes bytea,
    kafka_partition integer,
    kafka_offset bigint,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    processed_at timestamp with time zone,
    format_version smallint DEFAULT 1 NOT NULL
);
CREATE FUNCTION public.inbox_claim(topic text, id text, source text DEFAULT ''::text) RETURNS boolean
    LANGUAGE sql
    BEGIN ATOMIC
 WITH claimed AS (
          INSERT INTO public.inbox (topic, source, id, processed_at)
           VALUES (inbox_claim.topic, inbox_claim.source, inbox_claim.id, now()) ON CONFLICT DO NOTHING
           RETURNING 1 AS "?column?"
         )
  SELECT (EXISTS ( SELECT
            FROM claimed)) AS "exists";
END;
CREATE FUNCTION public.inbox_claim(topic text, id bigint, source text DEFAULT ''::text) RETURNS boolean
    LANGUAGE sql
    RETURN public.inbox_claim(topic, (id)::text, source);
CREATE FUNCTION public.inbox_claim(topic text, id uuid, source text DEFAULT ''::text) RETURNS boolean
    LANGUAGE sql
    RETURN public.inbox_claim(topic, (id)::text, source);
CREATE TABLE public.inbox_offsets (
    topic text NOT NULL,
    kafka_partition integer NOT NULL,
    next_offset bigint NOT NULL,
    format_version smallint DEFAULT 1 NOT NULL
);
ALTER TABLE public.inbox ALTER COLUMN "position" ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.inbox_position_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.outbox (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    aggregatetype character varying(255) NOT NULL,
    aggregateid character varying(255) NOT NULL,
    type character varying(255) NOT NULL,
    payload jsonb,
    created_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    schema_version integer DEFAULT 1 NOT NULL
);
ALTER TABLE ONLY public.inbox_offsets
    ADD CONSTRAINT inbox_offsets_pkey PRIMARY KEY (topic, kafka_partition);
ALTER TABLE ONLY public.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY public.inbox
    ADD CONSTRAINT inbox_topic_source_id_key UNIQUE (topic, source, id);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
CREATE INDEX inbox_position_idx ON public.inbox USING btree ("position") WHERE (processed_at IS NULL);
CREATE INDEX inbox_processed_at_idx ON public.inbox USING btree (processed_at) WHERE (processed_at IS NOT NULL);
CREATE INDEX outbox_created_at_idx ON public.outbox USING btree (created_at);
CREATE PUBLICATION walpost WITH (publish = 'insert', publish_via_partition_root = true);
ALTER PUBLICATION walpost ADD TABLE ONLY public.outbox;
