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
CREATE TABLE public.longtasks_strays (
    task_id text NOT NULL COLLATE pg_catalog."C",
    attempt integer NOT NULL,
    worker text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    lane text COLLATE pg_catalog."C",
    job text COLLATE pg_catalog."C",
    serial boolean NOT NULL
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
    seen boolean DEFAULT false NOT NULL,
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
    args text NOT NULL COLLATE pg_catalog."C"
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
INSERT INTO public.longtasks_attempts VALUES ('01a2cc178052026cbe2facd25282400d', 1, '5e7747dc4b7b', 1798720421.9706032, 1798720421.972246, 'failed', '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 84, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 101, in _call\n    value = await self.definition.function(**values, **injected)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL);
INSERT INTO public.longtasks_attempts VALUES ('01a2cc17807601fcaa5fb2170a1c869b', 1, '5e7747dc4b7b', 1798720422.0067496, 1798720422.0104144, 'failed', '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 84, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 101, in _call\n    value = await self.definition.function(**values, **injected)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL);
INSERT INTO public.longtasks_attempts VALUES ('01a2cc17808101f0bde72931cc011201', 1, '5e7747dc4b7b', 1798720422.017588, NULL, 'running', NULL, '["A line"]');
INSERT INTO public.longtasks_attempts VALUES ('01a2cc178087000018623e141235c33d', 1, '5e7747dc4b7b', 1798720422.0258734, 1798720422.0363858, 'succeeded', NULL, NULL);
INSERT INTO public.longtasks_checkpoints VALUES ('01a2cc17808101f0bde72931cc011201', '{"page":7}');
INSERT INTO public.longtasks_chunks VALUES ('57d77e3d2f5d7e2acabfc7bf7abc9abe', 0, '\xc5be6c75c5a56f75c48d6bc3bd');
INSERT INTO public.longtasks_chunks VALUES ('75904b7385ae66ff37828e6ea1596cff', 0, '\xc5bd4c55c5a44f55c48c4bc39d');
INSERT INTO public.longtasks_counts VALUES ('shout', 'queued', 15633, 0, 1);
INSERT INTO public.longtasks_counts VALUES ('shout', 'running', 15633, 0, 1);
INSERT INTO public.longtasks_counts VALUES ('shout', 'succeeded', 15633, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('echo', 'canceled', 15633, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('echo', 'scheduled', 15633, 1, 2);
INSERT INTO public.longtasks_counts VALUES ('echo', 'failed', 15633, 2, 2);
INSERT INTO public.longtasks_counts VALUES ('long', 'running', 15633, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('parent', 'queued', 15633, 0, 1);
INSERT INTO public.longtasks_counts VALUES ('parent', 'running', 15633, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('long', 'queued', 15633, 1, 2);
INSERT INTO public.longtasks_counts VALUES ('echo', 'queued', 15633, 0, 6);
INSERT INTO public.longtasks_counts VALUES ('echo', 'running', 15633, 0, 6);
INSERT INTO public.longtasks_counts VALUES ('echo', 'succeeded', 15633, 4, 4);
INSERT INTO public.longtasks_due_jobs VALUES ('yearly', 1798720421.995061, 'succeeded', false, false, true, true, NULL, '01a2cc17806a0309c1f499dde8b9ee86', NULL);
INSERT INTO public.longtasks_due_jobs VALUES ('nightly', 1798720422.00675, 'failed', false, false, true, true, NULL, '01a2cc17807601fcaa5fb2170a1c869b', NULL);
INSERT INTO public.longtasks_files VALUES ('57d77e3d2f5d7e2acabfc7bf7abc9abe', '01a2cc178024023b7eaa6cc90b49b1e1', 1798720421.9261422, 13, 'tiše.txt', 'text/plain');
INSERT INTO public.longtasks_files VALUES ('75904b7385ae66ff37828e6ea1596cff', '01a2cc178024023b7eaa6cc90b49b1e1', 1798720421.9579806, 13, 'hlasitě.txt', 'text/plain');
INSERT INTO public.longtasks_gates VALUES ('secret', '0000000000000000000000000000000000000000000000000000000000000000');
INSERT INTO public.longtasks_gates VALUES ('rate:@long', '[[1798720422.017588, 1]]');
INSERT INTO public.longtasks_gates VALUES ('pause:idle', 'idle');
INSERT INTO public.longtasks_jobs VALUES ('yearly', 'echo', 'api', NULL, 1798720421.9863305, 1798720421.986331, 3376730021.986331, NULL, NULL, 1798720421.9950612, 1798720422.0005872, 1798720422.0005872, 0, NULL, '{"every":"P50Y1D","args":{"value":4},"name":"yearly","task":"echo"}');
INSERT INTO public.longtasks_jobs VALUES ('nightly', 'echo', 'api', NULL, 1798720421.992308, 1798720421.992308, 1798767000, 'admin', 'Paused by an admin.', 1798720422.0067496, 1798720422.0104144, NULL, 1, '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 84, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 101, in _call\n    value = await self.definition.function(**values, **injected)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', '{"cron":"30 2 * * *","timezone":"Europe/Prague","args":{"value":0},"name":"nightly","task":"echo"}');
INSERT INTO public.longtasks_keys VALUES ('d66c89c82ce06a3179f19f09fc18c506', '01a2cc17804c0243f514239f7c9527f9', '2789f2efcda696d3f3dbbe5d3befd885');
INSERT INTO public.longtasks_keys VALUES ('02e59e98a7a16ccc058e659d72108d74', '01a2cc17808101f0bde72931cc011201', '');
INSERT INTO public.longtasks_keys VALUES ('d544411942888e9328d736aa368a0943', '01a2cc17808b02c0edc0d4566d5c9f0c', '5f9866bbfe69101c26cc2dd1a2164be1');
INSERT INTO public.longtasks_keys VALUES ('1775d0da829ac21b6e625e4e4b41c83d', '01a2cc17808e0204e8b6381b351bbfc7', 'de68751d135e053a3c425b57e8249e92');
INSERT INTO public.longtasks_keys VALUES ('962c576fca1c9abee62710799db447d1', '01a2cc17808e0204e8b6381b351bbfc7', '');
INSERT INTO public.longtasks_outputs VALUES ('01a2cc17808101f0bde72931cc011201', 1, 1, '"A piece"');
INSERT INTO public.longtasks_reports VALUES ('01a2cc17808101f0bde72931cc011201', 1, '{"done":1,"total":2,"percent":50.0,"message":"Halfway"}');
INSERT INTO public.longtasks_samples VALUES (29978673, 0, 0);
INSERT INTO public.longtasks_tasks VALUES ('01a2cc178024023b7eaa6cc90b49b1e1', 'shout', 'succeeded', 0, 0, 'default', 1, 0, 0, 0, false, true, false, false, '5e7747dc4b7b', NULL, 1798720421.9381511, 1798720421.9381511, 1798720421.9381511, 1798720421.95936, 4636960421.95936, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{"name":"hlasitě.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cc178024023b7eaa6cc90b49b1e1/files/75904b7385ae66ff37828e6ea1596cff"}', '{"source":{"name":"tiše.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cc178024023b7eaa6cc90b49b1e1/files/57d77e3d2f5d7e2acabfc7bf7abc9abe"}}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc17804c0243f514239f7c9527f9', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, '5e7747dc4b7b', NULL, 1798720421.9647422, 1798720421.9647422, 1798720421.9647422, 1798720421.9671452, 4636960421.967145, NULL, 2838240000, NULL, 'Keyed', NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{"nul":"\u0000"}', '{"value":{"nul":"\u0000"}}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc178052026cbe2facd25282400d', 'echo', 'failed', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, '5e7747dc4b7b', NULL, 1798720421.9706032, 1798720421.9706032, 1798720421.9706032, 1798720421.972246, 4636960421.972246, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 84, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 101, in _call\n    value = await self.definition.function(**values, **injected)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL, '{"value":0}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc17805b0346dfe2eed116e1675f', 'echo', 'canceled', 0, 0, 'mail', 0, 0, 0, 0, true, true, false, false, NULL, NULL, 1798720421.9798021, 4636960421.97955, NULL, 1798720421.9816751, 4636960421.981675, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, '{"code":"canceled","message":"The task was canceled.","detail":null}', NULL, '{"value":2}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc17805f03ae15355dffb7c5878e', 'echo', 'scheduled', 0, 3, 'mail', 0, 0, 0, 0, false, true, false, false, NULL, NULL, 1798720421.9843419, 4636960421.983816, NULL, NULL, NULL, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"value":3}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc17806a0309c1f499dde8b9ee86', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, '5e7747dc4b7b', NULL, 1798720421.9950612, 1798720421.9950612, 1798720421.9950612, 1798720422.0005872, 4636960422.000587, NULL, 2838240000, NULL, NULL, NULL, 'yearly', '2026-12-31T12:33:41.995061+00:00 UTC', NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '4', '{"value":4}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc17807601fcaa5fb2170a1c869b', 'echo', 'failed', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, '5e7747dc4b7b', NULL, 1798720422.0067496, 1798720422.0067496, 1798720422.0067496, 1798720422.0104144, 4636960422.010414, NULL, 2838240000, NULL, NULL, NULL, 'nightly', '2026-12-31T12:33:42.006750+00:00 Europe/Prague', NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 84, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 101, in _call\n    value = await self.definition.function(**values, **injected)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL, '{"value":0}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc17808101f0bde72931cc011201', 'long', 'running', 0, 0, 'default', 1, 0, 0, 0, false, true, true, false, '5e7747dc4b7b', NULL, 1798720422.017588, 1798720422.017588, 1798720422.017588, NULL, NULL, NULL, 2838240000, 'u1', NULL, '7e9a4ee6aa5f0d10dc7775f01513a289', NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"n":1}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc17808b02c0edc0d4566d5c9f0c', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, '5e7747dc4b7b', NULL, 1798720422.0276997, 1798720422.0276997, 1798720422.0276997, 1798720422.030869, NULL, NULL, 2838240000, 'u1', NULL, NULL, NULL, NULL, '01a2cc178087000018623e141235c33d', 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '1', '{"value":1}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc17808e0204e8b6381b351bbfc7', 'long', 'queued', 1, 0, 'default', 0, 0, 0, 0, false, true, true, false, NULL, NULL, 1798720422.030869, 1798720422.030869, NULL, NULL, NULL, NULL, 2838240000, 'u1', NULL, '7e9a4ee6aa5f0d10dc7775f01513a289', NULL, NULL, '01a2cc178087000018623e141235c33d', 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"n":3}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc178087000018623e141235c33d', 'parent', 'running', 0, 0, 'default', 1, 0, 0, 0, false, true, false, false, '5e7747dc4b7b', 'succeeded', 1798720422.0258734, 1798720422.0258734, 1798720422.0258734, NULL, NULL, NULL, 2838240000, 'u1', NULL, NULL, NULL, NULL, NULL, 2, 1, 0, 0, NULL, NULL, NULL, NULL, NULL, '"all done"', '{}');
INSERT INTO public.longtasks_tasks VALUES ('01a2cc1780990329a30933d5578d8c78', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, false, '5e7747dc4b7b', NULL, 1798720422.0419176, 1798720422.0419176, 1798720422.0419176, 1798720422.0435586, 4636960422.043558, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '5', '{"value":5}');
INSERT INTO public.longtasks_version VALUES ('0001');
INSERT INTO public.longtasks_workers VALUES ('5e7747dc4b7b', 'example', 15602, 32, '["default","mail"]', 1798720421.922767, 1798720421.9261422, 1798720422.9261422, false);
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
ALTER TABLE ONLY public.longtasks_outputs
    ADD CONSTRAINT longtasks_outputs_pkey PRIMARY KEY (task_id, number);
ALTER TABLE ONLY public.longtasks_reports
    ADD CONSTRAINT longtasks_reports_pkey PRIMARY KEY (task_id);
ALTER TABLE ONLY public.longtasks_samples
    ADD CONSTRAINT longtasks_samples_pkey PRIMARY KEY (minute);
ALTER TABLE ONLY public.longtasks_strays
    ADD CONSTRAINT longtasks_strays_pkey PRIMARY KEY (task_id, attempt);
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
