SELECT pg_catalog.set_config('search_path', '', false);
CREATE FUNCTION public.longtasks_count_delete() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
    INSERT INTO longtasks_counts AS c
    SELECT name, status, pg_backend_pid(), sum(n), greatest(sum(n), 0) FROM (SELECT name, status, -1 AS n FROM departed) changes
    GROUP BY name, status HAVING sum(n) <> 0
    ON CONFLICT (name, status, shard)
    DO UPDATE SET present = c.present + excluded.present, entered = c.entered + excluded.entered;
    RETURN NULL;
END $$;
CREATE FUNCTION public.longtasks_count_insert() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
    INSERT INTO longtasks_counts AS c
    SELECT name, status, pg_backend_pid(), sum(n), greatest(sum(n), 0) FROM (SELECT name, status, 1 AS n FROM arrived) changes
    GROUP BY name, status HAVING sum(n) <> 0
    ON CONFLICT (name, status, shard)
    DO UPDATE SET present = c.present + excluded.present, entered = c.entered + excluded.entered;
    RETURN NULL;
END $$;
CREATE FUNCTION public.longtasks_count_update() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
    INSERT INTO longtasks_counts AS c
    SELECT name, status, pg_backend_pid(), sum(n), greatest(sum(n), 0) FROM (SELECT name, status, 1 AS n FROM arrived UNION ALL SELECT name, status, -1 AS n FROM departed) changes
    GROUP BY name, status HAVING sum(n) <> 0
    ON CONFLICT (name, status, shard)
    DO UPDATE SET present = c.present + excluded.present, entered = c.entered + excluded.entered;
    RETURN NULL;
END $$;
CREATE TABLE public.longtasks_attempts (
    task_id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    worker text COLLATE pg_catalog."C",
    started_at double precision,
    finished_at double precision,
    outcome text NOT NULL COLLATE pg_catalog."C",
    error text COLLATE pg_catalog."C",
    log text COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_checkpoints (
    task_id text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_chunks (
    file_id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE public.longtasks_counts (
    name text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    shard integer NOT NULL,
    present bigint NOT NULL,
    entered bigint NOT NULL
);
CREATE TABLE public.longtasks_declarations (
    job text NOT NULL COLLATE pg_catalog."C",
    worker text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_due_jobs (
    job text NOT NULL COLLATE pg_catalog."C",
    scheduled_for double precision NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
    open boolean NOT NULL,
    serial boolean NOT NULL,
    alone boolean NOT NULL,
    manual boolean NOT NULL,
    reason text COLLATE pg_catalog."C",
    task_id text COLLATE pg_catalog."C",
    template text COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_files (
    id text NOT NULL COLLATE pg_catalog."C",
    task_id text COLLATE pg_catalog."C",
    touched_at double precision NOT NULL,
    size bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    media_type text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_gates (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_jobs (
    name text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    declared text COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    anchor double precision NOT NULL,
    next_run_at double precision,
    paused_by text COLLATE pg_catalog."C",
    paused_reason text COLLATE pg_catalog."C",
    last_started_at double precision,
    last_finished_at double precision,
    last_success_at double precision,
    consecutive_failures integer DEFAULT 0 NOT NULL,
    last_error text COLLATE pg_catalog."C",
    spec text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_keys (
    key text NOT NULL COLLATE pg_catalog."C",
    task_id text NOT NULL COLLATE pg_catalog."C",
    fingerprint text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_links (
    task_id text NOT NULL COLLATE pg_catalog."C",
    needs text NOT NULL COLLATE pg_catalog."C",
    fingerprint text NOT NULL COLLATE pg_catalog."C",
    starts integer NOT NULL,
    counted_as text COLLATE pg_catalog."C",
    seen boolean DEFAULT false NOT NULL
);
CREATE TABLE public.longtasks_outputs (
    task_id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    attempt integer NOT NULL,
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_reports (
    task_id text NOT NULL COLLATE pg_catalog."C",
    outputs integer,
    progress text COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_samples (
    minute integer NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL
);
CREATE TABLE public.longtasks_sessions (
    id text NOT NULL COLLATE pg_catalog."C",
    expires_at double precision NOT NULL
);
CREATE TABLE public.longtasks_strays (
    task_id text NOT NULL COLLATE pg_catalog."C",
    attempt integer NOT NULL,
    worker text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    lane text COLLATE pg_catalog."C",
    job text COLLATE pg_catalog."C",
    serial boolean NOT NULL
);
CREATE TABLE public.longtasks_task_types (
    name text NOT NULL COLLATE pg_catalog."C",
    signature text COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_tasks (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    hold integer NOT NULL,
    priority integer NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    attempts integer DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    interruptions integer DEFAULT 0 NOT NULL,
    cancel_requested boolean DEFAULT false NOT NULL,
    resumes boolean NOT NULL,
    is_unique boolean NOT NULL,
    linked boolean DEFAULT false NOT NULL,
    worker text COLLATE pg_catalog."C",
    verdict text COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    run_at double precision NOT NULL,
    started_at double precision,
    finished_at double precision,
    expires_at double precision,
    refused_since double precision,
    retention double precision NOT NULL,
    owner text COLLATE pg_catalog."C",
    title text COLLATE pg_catalog."C",
    lane text COLLATE pg_catalog."C",
    job text COLLATE pg_catalog."C",
    scheduled_for text COLLATE pg_catalog."C",
    parent text COLLATE pg_catalog."C",
    children integer DEFAULT 0 NOT NULL,
    children_succeeded integer DEFAULT 0 NOT NULL,
    children_failed integer DEFAULT 0 NOT NULL,
    children_canceled integer DEFAULT 0 NOT NULL,
    overrides text COLLATE pg_catalog."C",
    trace text COLLATE pg_catalog."C",
    webhook text COLLATE pg_catalog."C",
    then_url text COLLATE pg_catalog."C",
    error text COLLATE pg_catalog."C",
    result text COLLATE pg_catalog."C",
    args text NOT NULL COLLATE pg_catalog."C",
    shared boolean DEFAULT false NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='20000', vacuum_index_cleanup='on');
CREATE TABLE public.longtasks_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.longtasks_workers (
    id text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    pid integer NOT NULL,
    concurrency integer NOT NULL,
    queues text NOT NULL COLLATE pg_catalog."C",
    started_at double precision NOT NULL,
    seen_at double precision NOT NULL,
    expires_at double precision NOT NULL,
    stopping boolean NOT NULL
);
INSERT INTO public.longtasks_attempts VALUES ('01a2cd257730023e0a21d9fced0db782', 1, 'c0b2b19e8338', 1798738114.3531196, 1798738114.3554366, 'failed', '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 82, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 113, in _call\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL);
INSERT INTO public.longtasks_attempts VALUES ('01a2cd257755022642253b616d85eef0', 1, 'c0b2b19e8338', 1798738114.390721, 1798738114.3948054, 'failed', '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 82, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 113, in _call\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL);
INSERT INTO public.longtasks_attempts VALUES ('01a2cd257763033c3b0c11885d8b3299', 1, 'c0b2b19e8338', 1798738114.405694, NULL, 'running', NULL, '["A line"]');
INSERT INTO public.longtasks_attempts VALUES ('01a2cd25776a0027381859442242bf29', 1, 'c0b2b19e8338', 1798738114.4116538, 1798738114.4214134, 'succeeded', NULL, NULL);
INSERT INTO public.longtasks_checkpoints VALUES ('01a2cd257763033c3b0c11885d8b3299', '{"page":7}');
INSERT INTO public.longtasks_chunks VALUES ('c2c6ac7a04e847475b4e7acef6a642e9', 0, '\xc5be6c75c5a56f75c48d6bc3bd');
INSERT INTO public.longtasks_chunks VALUES ('e06be59cf6a1dd11a00c60b3364d8d07', 0, '\xc5bd4c55c5a44f55c48c4bc39d');
INSERT INTO public.longtasks_counts VALUES ('shout', 'queued', 31099, 0, 1);
INSERT INTO public.longtasks_counts VALUES ('shout', 'running', 31099, 0, 1);
INSERT INTO public.longtasks_counts VALUES ('shout', 'succeeded', 31099, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('echo', 'canceled', 31099, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('echo', 'scheduled', 31099, 1, 2);
INSERT INTO public.longtasks_counts VALUES ('echo', 'failed', 31099, 2, 2);
INSERT INTO public.longtasks_counts VALUES ('long', 'running', 31099, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('parent', 'queued', 31099, 0, 1);
INSERT INTO public.longtasks_counts VALUES ('parent', 'running', 31099, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('long', 'queued', 31099, 1, 2);
INSERT INTO public.longtasks_counts VALUES ('echo', 'queued', 31099, 0, 6);
INSERT INTO public.longtasks_counts VALUES ('echo', 'running', 31099, 0, 6);
INSERT INTO public.longtasks_counts VALUES ('echo', 'succeeded', 31099, 4, 4);
INSERT INTO public.longtasks_due_jobs VALUES ('yearly', 1798738114.378284, 'succeeded', false, false, true, true, NULL, '01a2cd25774900e4f147e78a49a1eba2', NULL);
INSERT INTO public.longtasks_due_jobs VALUES ('nightly', 1798738114.390721, 'failed', false, false, true, true, NULL, '01a2cd257755022642253b616d85eef0', NULL);
INSERT INTO public.longtasks_files VALUES ('c2c6ac7a04e847475b4e7acef6a642e9', '01a2cd25770b02e7557891de8be04b68', 1798738114.3171911, 13, 'tiše.txt', 'text/plain');
INSERT INTO public.longtasks_files VALUES ('e06be59cf6a1dd11a00c60b3364d8d07', '01a2cd25770b02e7557891de8be04b68', 1798738114.3408937, 13, 'hlasitě.txt', 'text/plain');
INSERT INTO public.longtasks_gates VALUES ('secret', '0000000000000000000000000000000000000000000000000000000000000000');
INSERT INTO public.longtasks_gates VALUES ('rate:@long', '[[1798738114.405694, 1]]');
INSERT INTO public.longtasks_gates VALUES ('pause:idle', 'idle');
INSERT INTO public.longtasks_jobs VALUES ('yearly', 'echo', 'api', NULL, 1798738114.3691952, 1798738114.369195, 3376747714.369195, NULL, NULL, 1798738114.378284, 1798738114.3837998, 1798738114.3837998, 0, NULL, '{"every":"P50Y1D","args":{"value":4},"name":"yearly","task":"echo"}');
INSERT INTO public.longtasks_jobs VALUES ('nightly', 'echo', 'api', NULL, 1798738114.374994, 1798738114.374994, 1798767000, 'admin', 'Paused by an admin.', 1798738114.390721, 1798738114.3948054, NULL, 1, '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 82, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 113, in _call\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', '{"cron":"30 2 * * *","timezone":"Europe/Prague","args":{"value":0},"name":"nightly","task":"echo"}');
INSERT INTO public.longtasks_keys VALUES ('d66c89c82ce06a3179f19f09fc18c506', '01a2cd25772b03dae4c96a1088d59503', '2789f2efcda696d3f3dbbe5d3befd885');
INSERT INTO public.longtasks_keys VALUES ('02e59e98a7a16ccc058e659d72108d74', '01a2cd257763033c3b0c11885d8b3299', '');
INSERT INTO public.longtasks_keys VALUES ('962c576fca1c9abee62710799db447d1', '01a2cd25777001abf4d852a31f32d432', '');
INSERT INTO public.longtasks_links VALUES ('01a2cd25776a0027381859442242bf29', '01a2cd25777001abf4d852a31f32d432', 'de68751d135e053a3c425b57e8249e92', 1, NULL, false);
INSERT INTO public.longtasks_links VALUES ('01a2cd25776a0027381859442242bf29', '01a2cd25776c0145e31d8e65002f3f4f', '5f9866bbfe69101c26cc2dd1a2164be1', 1, 'succeeded', false);
INSERT INTO public.longtasks_outputs VALUES ('01a2cd257763033c3b0c11885d8b3299', 1, 1, '"A piece"');
INSERT INTO public.longtasks_reports VALUES ('01a2cd257763033c3b0c11885d8b3299', 1, '{"done":1,"total":2,"percent":50.0,"message":"Halfway"}');
INSERT INTO public.longtasks_samples VALUES (29978968, 0, 0);
INSERT INTO public.longtasks_task_types VALUES ('long', 'd2f66514e01eceaf51d7128aef805020');
INSERT INTO public.longtasks_tasks VALUES ('01a2cd25770b02e7557891de8be04b68', 'shout', 'succeeded', 0, 0, 'default', 1, 0, 0, 0, false, true, false, false, 'c0b2b19e8338', NULL, 1798738114.3285573, 1798738114.3285573, 1798738114.3285573, 1798738114.3423078, 4636978114.342308, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{"name":"hlasitě.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cd25770b02e7557891de8be04b68/files/e06be59cf6a1dd11a00c60b3364d8d07"}', '{"source":{"name":"tiše.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cd25770b02e7557891de8be04b68/files/c2c6ac7a04e847475b4e7acef6a642e9"}}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd25772b03dae4c96a1088d59503', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, 'c0b2b19e8338', NULL, 1798738114.348236, 1798738114.348236, 1798738114.348236, 1798738114.3508365, 4636978114.350837, NULL, 2838240000, NULL, 'Keyed', NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{"nul":"\u0000"}', '{"value":{"nul":"\u0000"}}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd257730023e0a21d9fced0db782', 'echo', 'failed', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, 'c0b2b19e8338', NULL, 1798738114.3531196, 1798738114.3531196, 1798738114.3531196, 1798738114.3554366, 4636978114.355436, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 82, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 113, in _call\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL, '{"value":0}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd25773a0296895f5cd03f984eb9', 'echo', 'canceled', 0, 0, 'mail', 0, 0, 0, 0, true, true, false, false, NULL, NULL, 1798738114.3628807, 4636978114.362633, NULL, 1798738114.3648098, 4636978114.36481, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, '{"code":"canceled","message":"The task was canceled.","detail":null}', NULL, '{"value":2}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd25773f01f08dcedb37d5eb80a5', 'echo', 'scheduled', 0, 3, 'mail', 0, 0, 0, 0, false, true, false, false, NULL, NULL, 1798738114.367577, 4636978114.36735, NULL, NULL, NULL, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"value":3}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd25774900e4f147e78a49a1eba2', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, 'c0b2b19e8338', NULL, 1798738114.378284, 1798738114.378284, 1798738114.378284, 1798738114.3837998, 4636978114.3838, NULL, 2838240000, NULL, NULL, NULL, 'yearly', '2026-12-31T17:28:34.378284+00:00 UTC', NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '4', '{"value":4}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd257755022642253b616d85eef0', 'echo', 'failed', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, 'c0b2b19e8338', NULL, 1798738114.390721, 1798738114.390721, 1798738114.390721, 1798738114.3948054, 4636978114.394806, NULL, 2838240000, NULL, NULL, NULL, 'nightly', '2026-12-31T17:28:34.390721+00:00 Europe/Prague', NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 82, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 113, in _call\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL, '{"value":0}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd257763033c3b0c11885d8b3299', 'long', 'running', 0, 0, 'default', 1, 0, 0, 0, false, true, true, false, 'c0b2b19e8338', NULL, 1798738114.405694, 1798738114.405694, 1798738114.405694, NULL, NULL, NULL, 2838240000, 'u1', NULL, '7e9a4ee6aa5f0d10dc7775f01513a289', NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"n":1}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd25776c0145e31d8e65002f3f4f', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, true, 'c0b2b19e8338', NULL, 1798738114.4133167, 1798738114.4133167, 1798738114.4133167, 1798738114.4163334, NULL, NULL, 2838240000, 'u1', NULL, NULL, NULL, NULL, '01a2cd25776a0027381859442242bf29', 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '1', '{"value":1}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd25777001abf4d852a31f32d432', 'long', 'queued', 1, 0, 'default', 0, 0, 0, 0, false, true, true, true, NULL, NULL, 1798738114.4163334, 1798738114.4163334, NULL, NULL, NULL, NULL, 2838240000, 'u1', NULL, '7e9a4ee6aa5f0d10dc7775f01513a289', NULL, NULL, '01a2cd25776a0027381859442242bf29', 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"n":3}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd25776a0027381859442242bf29', 'parent', 'running', 0, 0, 'default', 1, 0, 0, 0, false, true, false, false, 'c0b2b19e8338', 'succeeded', 1798738114.4116538, 1798738114.4116538, 1798738114.4116538, NULL, NULL, NULL, 2838240000, 'u1', NULL, NULL, NULL, NULL, NULL, 2, 1, 0, 0, NULL, NULL, NULL, NULL, NULL, '"all done"', '{}', false);
INSERT INTO public.longtasks_tasks VALUES ('01a2cd25777a015790264c5d03bb1988', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, 'c0b2b19e8338', NULL, 1798738114.4263349, 1798738114.4263349, 1798738114.4263349, 1798738114.42758, 4636978114.42758, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '5', '{"value":5}', false);
INSERT INTO public.longtasks_version VALUES ('0002');
INSERT INTO public.longtasks_workers VALUES ('c0b2b19e8338', 'example', 31068, 32, '["default","mail"]', 1798738114.3129642, 1798738114.3171911, 1798738115.3171911, false);
ALTER TABLE ONLY public.longtasks_attempts
    ADD CONSTRAINT longtasks_attempts_pkey PRIMARY KEY (task_id, number);
ALTER TABLE ONLY public.longtasks_checkpoints
    ADD CONSTRAINT longtasks_checkpoints_pkey PRIMARY KEY (task_id);
ALTER TABLE ONLY public.longtasks_chunks
    ADD CONSTRAINT longtasks_chunks_pkey PRIMARY KEY (file_id, number);
ALTER TABLE ONLY public.longtasks_counts
    ADD CONSTRAINT longtasks_counts_pkey PRIMARY KEY (name, status, shard);
ALTER TABLE ONLY public.longtasks_declarations
    ADD CONSTRAINT longtasks_declarations_pkey PRIMARY KEY (job, worker);
ALTER TABLE ONLY public.longtasks_due_jobs
    ADD CONSTRAINT longtasks_due_jobs_pkey PRIMARY KEY (job, scheduled_for);
ALTER TABLE ONLY public.longtasks_files
    ADD CONSTRAINT longtasks_files_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.longtasks_gates
    ADD CONSTRAINT longtasks_gates_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.longtasks_jobs
    ADD CONSTRAINT longtasks_jobs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.longtasks_keys
    ADD CONSTRAINT longtasks_keys_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.longtasks_links
    ADD CONSTRAINT longtasks_links_pkey PRIMARY KEY (task_id, needs);
ALTER TABLE ONLY public.longtasks_outputs
    ADD CONSTRAINT longtasks_outputs_pkey PRIMARY KEY (task_id, number);
ALTER TABLE ONLY public.longtasks_reports
    ADD CONSTRAINT longtasks_reports_pkey PRIMARY KEY (task_id);
ALTER TABLE ONLY public.longtasks_samples
    ADD CONSTRAINT longtasks_samples_pkey PRIMARY KEY (minute);
ALTER TABLE ONLY public.longtasks_sessions
    ADD CONSTRAINT longtasks_sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.longtasks_strays
    ADD CONSTRAINT longtasks_strays_pkey PRIMARY KEY (task_id, attempt);
ALTER TABLE ONLY public.longtasks_task_types
    ADD CONSTRAINT longtasks_task_types_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.longtasks_tasks
    ADD CONSTRAINT longtasks_tasks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.longtasks_version
    ADD CONSTRAINT longtasks_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.longtasks_workers
    ADD CONSTRAINT longtasks_workers_pkey PRIMARY KEY (id);
CREATE INDEX longtasks_due_jobs_open ON public.longtasks_due_jobs USING btree (job, status, scheduled_for) WHERE open;
CREATE INDEX longtasks_due_jobs_serial ON public.longtasks_due_jobs USING btree (status, scheduled_for, job) WHERE (open AND serial);
CREATE INDEX longtasks_due_jobs_task ON public.longtasks_due_jobs USING btree (task_id) WHERE (task_id IS NOT NULL);
CREATE INDEX longtasks_files_task ON public.longtasks_files USING btree (task_id, touched_at);
CREATE INDEX longtasks_jobs_due ON public.longtasks_jobs USING btree (next_run_at) WHERE (paused_by IS NULL);
CREATE INDEX longtasks_keys_task ON public.longtasks_keys USING btree (task_id);
CREATE INDEX longtasks_links_needs ON public.longtasks_links USING btree (needs);
CREATE INDEX longtasks_tasks_expiry ON public.longtasks_tasks USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX longtasks_tasks_job ON public.longtasks_tasks USING btree (job, id) WHERE (job IS NOT NULL);
CREATE INDEX longtasks_tasks_listed ON public.longtasks_tasks USING btree (name, status, id) WHERE (name <> ''::text);
CREATE INDEX longtasks_tasks_owner ON public.longtasks_tasks USING btree (owner, id) WHERE (owner IS NOT NULL);
CREATE INDEX longtasks_tasks_parent ON public.longtasks_tasks USING btree (parent, id) WHERE (parent IS NOT NULL);
CREATE INDEX longtasks_tasks_parked ON public.longtasks_tasks USING btree (lane, priority DESC, id) WHERE (hold = 1);
CREATE INDEX longtasks_tasks_pending ON public.longtasks_tasks USING btree (owner, name) WHERE ((owner IS NOT NULL) AND (finished_at IS NULL));
CREATE INDEX longtasks_tasks_queued ON public.longtasks_tasks USING btree (name, hold, priority DESC, id) WHERE (status = 'queued'::text);
CREATE INDEX longtasks_tasks_scheduled ON public.longtasks_tasks USING btree (run_at) WHERE (status = 'scheduled'::text);
CREATE TRIGGER longtasks_count_delete AFTER DELETE ON public.longtasks_tasks REFERENCING OLD TABLE AS departed FOR EACH STATEMENT EXECUTE FUNCTION public.longtasks_count_delete();
CREATE TRIGGER longtasks_count_insert AFTER INSERT ON public.longtasks_tasks REFERENCING NEW TABLE AS arrived FOR EACH STATEMENT EXECUTE FUNCTION public.longtasks_count_insert();
CREATE TRIGGER longtasks_count_update AFTER UPDATE ON public.longtasks_tasks REFERENCING OLD TABLE AS departed NEW TABLE AS arrived FOR EACH STATEMENT EXECUTE FUNCTION public.longtasks_count_update();
