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
CREATE TABLE public.longtasks_abandoned_attempts (
    task_id text NOT NULL COLLATE pg_catalog."C",
    claim integer NOT NULL,
    worker text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    limit_key text COLLATE pg_catalog."C",
    job text COLLATE pg_catalog."C",
    serial boolean NOT NULL
);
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
CREATE TABLE public.longtasks_awaited (
    task_id text NOT NULL COLLATE pg_catalog."C",
    step integer NOT NULL,
    needs text NOT NULL COLLATE pg_catalog."C"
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
CREATE TABLE public.longtasks_errors (
    name text NOT NULL COLLATE pg_catalog."C",
    cause text NOT NULL COLLATE pg_catalog."C",
    code text NOT NULL COLLATE pg_catalog."C",
    message text NOT NULL COLLATE pg_catalog."C",
    count bigint NOT NULL,
    first_at double precision NOT NULL,
    last_at double precision NOT NULL,
    task_id text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_files (
    id text NOT NULL COLLATE pg_catalog."C",
    task_id text COLLATE pg_catalog."C",
    touched_at double precision NOT NULL,
    size bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    media_type text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_history (
    span integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    start bigint NOT NULL,
    figures text NOT NULL COLLATE pg_catalog."C"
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
CREATE TABLE public.longtasks_notices (
    id integer NOT NULL,
    worker text NOT NULL COLLATE pg_catalog."C",
    notices text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_outputs (
    task_id text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    attempt integer NOT NULL,
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_paused_queues (
    name text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_rate_logs (
    name text NOT NULL COLLATE pg_catalog."C",
    starts text NOT NULL COLLATE pg_catalog."C",
    due_at double precision,
    expires_at double precision
);
CREATE TABLE public.longtasks_reports (
    task_id text NOT NULL COLLATE pg_catalog."C",
    outputs integer,
    progress text COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_result_waits (
    worker text NOT NULL COLLATE pg_catalog."C",
    waits text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_samples (
    minute integer NOT NULL,
    succeeded bigint NOT NULL,
    failed bigint NOT NULL
);
CREATE TABLE public.longtasks_served_queues (
    name text NOT NULL COLLATE pg_catalog."C",
    seen_at double precision NOT NULL
);
CREATE TABLE public.longtasks_sessions (
    id text NOT NULL COLLATE pg_catalog."C",
    expires_at double precision NOT NULL
);
CREATE TABLE public.longtasks_signals (
    task_id text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    number integer NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    step integer,
    sent_at double precision NOT NULL,
    size integer NOT NULL,
    must_wake boolean NOT NULL,
    value text COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_signing_keys (
    secret text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_steps (
    task_id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    occurrence integer NOT NULL,
    number integer NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    started_at double precision NOT NULL,
    finished_at double precision,
    until double precision,
    child text COLLATE pg_catalog."C",
    again boolean NOT NULL,
    details text COLLATE pg_catalog."C",
    value text COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_task_types (
    name text NOT NULL COLLATE pg_catalog."C",
    signature text COLLATE pg_catalog."C",
    paused boolean DEFAULT false NOT NULL,
    changes text COLLATE pg_catalog."C"
);
CREATE TABLE public.longtasks_tasks (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    blocked integer NOT NULL,
    priority integer NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    attempts integer DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    crashes integer DEFAULT 0 NOT NULL,
    interruptions integer DEFAULT 0 NOT NULL,
    cancel_requested boolean DEFAULT false NOT NULL,
    resumes boolean NOT NULL,
    linked boolean DEFAULT false NOT NULL,
    worker text COLLATE pg_catalog."C",
    pending_status text COLLATE pg_catalog."C",
    created_at double precision NOT NULL,
    run_at double precision NOT NULL,
    started_at double precision,
    finished_at double precision,
    expires_at double precision,
    refused_since double precision,
    retention double precision NOT NULL,
    owner text COLLATE pg_catalog."C",
    title text COLLATE pg_catalog."C",
    limit_key text COLLATE pg_catalog."C",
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
    shared boolean DEFAULT false NOT NULL,
    unique_key text COLLATE pg_catalog."C",
    needs_others boolean DEFAULT false NOT NULL,
    follow_ups text COLLATE pg_catalog."C",
    waits text COLLATE pg_catalog."C",
    wake_at double precision,
    wake_requested boolean DEFAULT false NOT NULL,
    party text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    from_client boolean DEFAULT false NOT NULL,
    line text COLLATE pg_catalog."C",
    order_at double precision,
    blocked_by text COLLATE pg_catalog."C",
    blocked_at double precision,
    stale_at double precision,
    strikes integer DEFAULT 0 NOT NULL,
    crashed_after text COLLATE pg_catalog."C",
    claims integer DEFAULT 0 NOT NULL,
    CONSTRAINT longtasks_tasks_state CHECK ((
CASE status
    WHEN 'queued'::text THEN ((finished_at IS NULL) AND (NOT cancel_requested) AND ((blocked >= 0) AND (blocked <= 3)))
    WHEN 'scheduled'::text THEN ((finished_at IS NULL) AND (NOT cancel_requested) AND (blocked = 0))
    WHEN 'waiting'::text THEN ((finished_at IS NULL) AND (NOT cancel_requested) AND (blocked = 0) AND (waits IS NOT NULL))
    WHEN 'running'::text THEN ((finished_at IS NULL) AND (blocked = 0))
    ELSE (((status = 'succeeded'::text) OR (status = 'failed'::text) OR (status = 'canceled'::text)) AND (finished_at IS NOT NULL) AND (blocked = 0))
END AND ((pending_status IS NULL) OR ((status = 'running'::text) AND ((pending_status = 'succeeded'::text) OR (pending_status = 'failed'::text) OR (pending_status = 'canceled'::text)))) AND ((expires_at IS NULL) OR (finished_at IS NOT NULL)) AND ((wake_at IS NULL) OR (status = 'waiting'::text))))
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
INSERT INTO public.longtasks_attempts VALUES ('01a2d320d5bb024a4e1c0a977d961703', 1, 'fc588f000955', 1798838474.1718984, 1798838474.1738064, 'failed', '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 55, in _run\n    exit = await body(execution, {})\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 53, in awaited\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL);
INSERT INTO public.longtasks_attempts VALUES ('01a2d320d5f30152992bc9918a0287d5', 1, 'fc588f000955', 1798838474.228398, 1798838474.2328756, 'failed', '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 55, in _run\n    exit = await body(execution, {})\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 53, in awaited\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL);
INSERT INTO public.longtasks_attempts VALUES ('01a2d320d5ff00c187a2911cc246edb3', 1, 'fc588f000955', 1798838474.2426767, NULL, 'running', NULL, '["A line"]');
INSERT INTO public.longtasks_attempts VALUES ('01a2d320d60c00ad7b7b45d932030aa0', 1, 'fc588f000955', 1798838474.2523367, 1798838474.2740836, 'succeeded', NULL, NULL);
INSERT INTO public.longtasks_awaited VALUES ('01a2d320d62600186a43c8cbfdabee1b', 3, '01a2d320d6310157b7821cbf8523a315');
INSERT INTO public.longtasks_awaited VALUES ('01a2d320d6a402fe3d8bc0428dd70baf', 3, '01a2d320d6310157b7821cbf8523a315');
INSERT INTO public.longtasks_checkpoints VALUES ('01a2d320d5ff00c187a2911cc246edb3', '{"page":7}');
INSERT INTO public.longtasks_chunks VALUES ('71281b15c606fee3eb4c42adc9e6e71a', 0, '\xc5be6c75c5a56f75c48d6bc3bd');
INSERT INTO public.longtasks_chunks VALUES ('387b577760b4b439e3482e372979828b', 0, '\xc5bd4c55c5a44f55c48c4bc39d');
INSERT INTO public.longtasks_counts VALUES ('shout', 'queued', 4452, 0, 1);
INSERT INTO public.longtasks_counts VALUES ('shout', 'running', 4452, 0, 1);
INSERT INTO public.longtasks_counts VALUES ('shout', 'succeeded', 4452, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('echo', 'canceled', 4452, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('echo', 'scheduled', 4452, 1, 2);
INSERT INTO public.longtasks_counts VALUES ('echo', 'failed', 4452, 2, 2);
INSERT INTO public.longtasks_counts VALUES ('long', 'running', 4452, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('parent', 'queued', 4452, 0, 1);
INSERT INTO public.longtasks_counts VALUES ('parent', 'running', 4452, 1, 1);
INSERT INTO public.longtasks_counts VALUES ('long', 'queued', 4452, 2, 3);
INSERT INTO public.longtasks_counts VALUES ('order', 'queued', 4452, 0, 2);
INSERT INTO public.longtasks_counts VALUES ('order', 'running', 4452, 0, 2);
INSERT INTO public.longtasks_counts VALUES ('order', 'waiting', 4452, 2, 2);
INSERT INTO public.longtasks_counts VALUES ('echo', 'queued', 4452, 0, 6);
INSERT INTO public.longtasks_counts VALUES ('echo', 'running', 4452, 0, 6);
INSERT INTO public.longtasks_counts VALUES ('echo', 'succeeded', 4452, 4, 4);
INSERT INTO public.longtasks_due_jobs VALUES ('yearly', 1798838474.208222, 'succeeded', false, false, true, true, NULL, '01a2d320d5df02cf9f36513436bf4530', NULL);
INSERT INTO public.longtasks_due_jobs VALUES ('nightly', 1798838474.228398, 'failed', false, false, true, true, NULL, '01a2d320d5f30152992bc9918a0287d5', NULL);
INSERT INTO public.longtasks_files VALUES ('71281b15c606fee3eb4c42adc9e6e71a', '01a2d320d590023d1398a089e6863392', 1798838474.1327064, 13, 'tiše.txt', 'text/plain');
INSERT INTO public.longtasks_files VALUES ('387b577760b4b439e3482e372979828b', '01a2d320d590023d1398a089e6863392', 1798838474.158011, 13, 'hlasitě.txt', 'text/plain');
INSERT INTO public.longtasks_jobs VALUES ('yearly', 'echo', 'api', NULL, 1798838474.194191, 1798838474.194191, 3376848074.194191, NULL, NULL, 1798838474.208222, 1798838474.2206788, 1798838474.2206788, 0, NULL, '{"every":"P50Y1D","args":{"value":4},"name":"yearly","task":"echo"}');
INSERT INTO public.longtasks_jobs VALUES ('nightly', 'echo', 'api', NULL, 1798838474.204042, 1798838474.204042, 1798853400, 'admin', 'Paused by an admin.', 1798838474.228398, 1798838474.2328756, NULL, 1, '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 55, in _run\n    exit = await body(execution, {})\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 53, in awaited\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', '{"cron":"30 2 * * *","timezone":"Europe/Prague","args":{"value":0},"name":"nightly","task":"echo"}');
INSERT INTO public.longtasks_keys VALUES ('d66c89c82ce06a3179f19f09fc18c506', '01a2d320d5b703d7e56a116baa1e3fb1', '2789f2efcda696d3f3dbbe5d3befd885');
INSERT INTO public.longtasks_keys VALUES ('02e59e98a7a16ccc058e659d72108d74', '01a2d320d5ff00c187a2911cc246edb3', '');
INSERT INTO public.longtasks_keys VALUES ('962c576fca1c9abee62710799db447d1', '01a2d320d615000aeded9c403b69ce32', '');
INSERT INTO public.longtasks_keys VALUES ('7eca0302845e4f266ba230de335b8f11', '01a2d320d6310157b7821cbf8523a315', '21220bcd3f7c58113941ad3726dd56f8');
INSERT INTO public.longtasks_keys VALUES ('ef3df62c95bc90b82c3b9a1628d585ba', '01a2d320d6310157b7821cbf8523a315', '');
INSERT INTO public.longtasks_keys VALUES ('1988d4734c368ca1e962b3ea37a390c8', '01a2d320d6310157b7821cbf8523a315', '21220bcd3f7c58113941ad3726dd56f8');
INSERT INTO public.longtasks_links VALUES ('01a2d320d60c00ad7b7b45d932030aa0', '01a2d320d615000aeded9c403b69ce32', 'de68751d135e053a3c425b57e8249e92', 1, NULL, false);
INSERT INTO public.longtasks_links VALUES ('01a2d320d60c00ad7b7b45d932030aa0', '01a2d320d61101c7fc6ec78988b3de98', '5f9866bbfe69101c26cc2dd1a2164be1', 1, 'succeeded', false);
INSERT INTO public.longtasks_links VALUES ('01a2d320d62600186a43c8cbfdabee1b', '01a2d320d6310157b7821cbf8523a315', '', 1, NULL, false);
INSERT INTO public.longtasks_links VALUES ('01a2d320d6a402fe3d8bc0428dd70baf', '01a2d320d6310157b7821cbf8523a315', '', 1, NULL, false);
INSERT INTO public.longtasks_outputs VALUES ('01a2d320d5ff00c187a2911cc246edb3', 1, 1, '"A piece"');
INSERT INTO public.longtasks_paused_queues VALUES ('idle');
INSERT INTO public.longtasks_rate_logs VALUES ('rate @long', '[[1798838474.2426767, 1]]', NULL, NULL);
INSERT INTO public.longtasks_reports VALUES ('01a2d320d5ff00c187a2911cc246edb3', 1, '{"done":1,"total":2,"percent":50.0,"message":"Halfway"}');
INSERT INTO public.longtasks_samples VALUES (29980641, 0, 0);
INSERT INTO public.longtasks_served_queues VALUES ('mail', 1798838474.1327064);
INSERT INTO public.longtasks_served_queues VALUES ('default', 1798838474.1327064);
INSERT INTO public.longtasks_signals VALUES ('01a2d320d62600186a43c8cbfdabee1b', '01a2d320d62b01dda0e5eb1a312785ac', 1, 'early', NULL, 1798838474.283539, 8, false, '"unread"');
INSERT INTO public.longtasks_signals VALUES ('01a2d320d6a402fe3d8bc0428dd70baf', '01a2d320d6a700ab9ff0708df5d1d4a1', 1, 'early', NULL, 1798838474.4082983, 8, false, '"unread"');
INSERT INTO public.longtasks_signing_keys VALUES ('0000000000000000000000000000000000000000000000000000000000000000');
INSERT INTO public.longtasks_steps VALUES ('01a2d320d62600186a43c8cbfdabee1b', 'charge', 0, 1, 'function', 'succeeded', 1798838474.2825398, 1798838474.283344, NULL, NULL, false, NULL, 'true');
INSERT INTO public.longtasks_steps VALUES ('01a2d320d62600186a43c8cbfdabee1b', 'size', 0, 2, 'question', 'waiting', 1798838474.289018, NULL, 4637078474.289027, NULL, false, '{"prompt":"size","schema":{"type":"integer"}}', NULL);
INSERT INTO public.longtasks_steps VALUES ('01a2d320d62600186a43c8cbfdabee1b', 'part', 0, 3, 'task', 'waiting', 1798838474.2890954, NULL, NULL, '01a2d320d6310157b7821cbf8523a315', false, NULL, NULL);
INSERT INTO public.longtasks_steps VALUES ('01a2d320d6a402fe3d8bc0428dd70baf', 'charge', 0, 1, 'function', 'succeeded', 1798838474.4065094, 1798838474.406911, NULL, NULL, false, NULL, 'true');
INSERT INTO public.longtasks_steps VALUES ('01a2d320d6a402fe3d8bc0428dd70baf', 'size', 0, 2, 'question', 'waiting', 1798838474.40798, NULL, 4637078474.407986, NULL, false, '{"prompt":"size","schema":{"type":"integer"}}', NULL);
INSERT INTO public.longtasks_steps VALUES ('01a2d320d6a402fe3d8bc0428dd70baf', 'part', 0, 3, 'task', 'waiting', 1798838474.4080398, NULL, NULL, '01a2d320d6310157b7821cbf8523a315', false, NULL, NULL);
INSERT INTO public.longtasks_task_types VALUES ('long', 'd2f66514e01eceaf51d7128aef805020', false, NULL);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d590023d1398a089e6863392', 'shout', 'succeeded', 0, 0, 'default', 1, 0, 0, 0, false, true, false, 'fc588f000955', NULL, 1798838474.1495552, 1798838474.1495552, 1798838474.1495552, 1798838474.1597505, 4637078474.15975, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{"name":"hlasitě.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2d320d590023d1398a089e6863392/files/387b577760b4b439e3482e372979828b"}', '{"source":{"name":"tiše.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2d320d590023d1398a089e6863392/files/71281b15c606fee3eb4c42adc9e6e71a"}}', false, NULL, false, NULL, NULL, NULL, false, '', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d5b703d7e56a116baa1e3fb1', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, 'fc588f000955', NULL, 1798838474.1676912, 1798838474.1676912, 1798838474.1676912, 1798838474.1706839, 4637078474.170684, NULL, 2838240000, NULL, 'Keyed', NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '{"nul":"\u0000"}', '{"value":{"nul":"\u0000"}}', false, NULL, false, NULL, NULL, NULL, false, '', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d5bb024a4e1c0a977d961703', 'echo', 'failed', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, 'fc588f000955', NULL, 1798838474.1718984, 1798838474.1718984, 1798838474.1718984, 1798838474.1738064, 4637078474.173806, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 55, in _run\n    exit = await body(execution, {})\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 53, in awaited\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL, '{"value":0}', false, NULL, false, NULL, NULL, NULL, false, '', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d5c502dab7fc83652bee2fd4', 'echo', 'canceled', 0, 0, 'mail', 0, 0, 0, 0, true, true, false, NULL, NULL, 1798838474.1817095, 4637078474.181438, NULL, 1798838474.184131, 4637078474.184131, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, '{"code":"canceled","message":"The task was canceled.","detail":null}', NULL, '{"value":2}', false, NULL, false, NULL, NULL, NULL, false, '', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d5ce022160790f46896fc19b', 'echo', 'scheduled', 0, 3, 'mail', 0, 0, 0, 0, false, true, false, NULL, NULL, 1798838474.1909375, 4637078474.190699, NULL, NULL, NULL, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"value":3}', false, NULL, false, NULL, NULL, NULL, false, '', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 0);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d5df02cf9f36513436bf4530', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, 'fc588f000955', NULL, 1798838474.208222, 1798838474.208222, 1798838474.208222, 1798838474.2206788, 4637078474.220678, NULL, 2838240000, NULL, NULL, NULL, 'yearly', '2027-01-01T21:21:14.208222+00:00 UTC', NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '4', '{"value":4}', false, NULL, false, NULL, NULL, NULL, false, 'job yearly', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d5f30152992bc9918a0287d5', 'echo', 'failed', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, 'fc588f000955', NULL, 1798838474.228398, 1798838474.228398, 1798838474.228398, 1798838474.2328756, 4637078474.232876, NULL, 2838240000, NULL, NULL, NULL, 'nightly', '2027-01-01T21:21:14.228398+00:00 Europe/Prague', NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, '{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 55, in _run\n    exit = await body(execution, {})\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 53, in awaited\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}', NULL, '{"value":0}', false, NULL, false, NULL, NULL, NULL, false, 'job nightly', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d5ff00c187a2911cc246edb3', 'long', 'running', 0, 0, 'default', 1, 0, 0, 0, false, true, false, 'fc588f000955', NULL, 1798838474.2426767, 1798838474.2426767, 1798838474.2426767, NULL, NULL, NULL, 2838240000, 'u1', NULL, '7e9a4ee6aa5f0d10dc7775f01513a289', NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"n":1}', false, '02e59e98a7a16ccc058e659d72108d74', false, NULL, NULL, NULL, false, 'owner u1', false, 'line:247cbc935da0a8de2703ad7d538ddc60', NULL, 'line:247cbc935da0a8de2703ad7d538ddc60', NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d61101c7fc6ec78988b3de98', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, true, 'fc588f000955', NULL, 1798838474.2578096, 1798838474.2578096, 1798838474.2578096, 1798838474.2620943, NULL, NULL, 2838240000, 'u1', NULL, NULL, NULL, NULL, '01a2d320d60c00ad7b7b45d932030aa0', 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '1', '{"value":1}', false, NULL, false, NULL, NULL, NULL, false, 'owner u1', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d615000aeded9c403b69ce32', 'long', 'queued', 1, 0, 'default', 0, 0, 0, 0, false, true, true, NULL, NULL, 1798838474.2620943, 1798838474.2620943, NULL, NULL, NULL, NULL, 2838240000, 'u1', NULL, '7e9a4ee6aa5f0d10dc7775f01513a289', NULL, NULL, '01a2d320d60c00ad7b7b45d932030aa0', 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"n":3}', false, '962c576fca1c9abee62710799db447d1', false, NULL, NULL, NULL, false, 'owner u1', false, 'line:247cbc935da0a8de2703ad7d538ddc60', NULL, '7e9a4ee6aa5f0d10dc7775f01513a289', 1798838474.2620943, NULL, 0, NULL, 0);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d60c00ad7b7b45d932030aa0', 'parent', 'running', 0, 0, 'default', 1, 0, 0, 0, false, true, false, 'fc588f000955', 'succeeded', 1798838474.2523367, 1798838474.2523367, 1798838474.2523367, NULL, NULL, NULL, 2838240000, 'u1', NULL, NULL, NULL, NULL, NULL, 2, 1, 0, 0, NULL, NULL, NULL, NULL, NULL, '"all done"', '{}', false, NULL, false, NULL, NULL, NULL, false, 'owner u1', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d62600186a43c8cbfdabee1b', 'order', 'waiting', 0, 0, 'default', 1, 0, 0, 0, false, true, false, 'fc588f000955', NULL, 1798838474.2791932, 1798838474.2791932, 1798838474.2791932, NULL, NULL, NULL, 2838240000, 'u1', 'To finish', NULL, NULL, NULL, NULL, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{}', false, NULL, true, '{"canceled":{"name":"undo","queue":"default","retention":2838240000.0,"run_at":0.0,"priority":0,"resumes":true,"owner":"u1","blocked":0,"from_client":false,"parent_claim":0,"parameter":"task"}}', '[{"kind":"question","name":"size","until":"2116-12-10T21:21:14.289027Z","prompt":"size","schema":{"type":"integer"}},{"kind":"tasks","name":"part","until":null,"prompt":null,"schema":null}]', 4637078474.289027, false, 'owner u1', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d6310157b7821cbf8523a315', 'long', 'queued', 1, 0, 'default', 0, 0, 0, 0, false, true, true, NULL, NULL, 1798838474.2898102, 1798838474.2898102, NULL, NULL, NULL, NULL, 2838240000, 'u1', NULL, '7e9a4ee6aa5f0d10dc7775f01513a289', NULL, NULL, '01a2d320d62600186a43c8cbfdabee1b', 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{"n":4}', false, 'ef3df62c95bc90b82c3b9a1628d585ba', false, NULL, NULL, NULL, false, 'owner u1', false, 'line:247cbc935da0a8de2703ad7d538ddc60', NULL, 'line:247cbc935da0a8de2703ad7d538ddc60', NULL, NULL, 0, NULL, 0);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d6a402fe3d8bc0428dd70baf', 'order', 'waiting', 0, 0, 'default', 1, 0, 0, 0, false, true, false, 'fc588f000955', NULL, 1798838474.4050057, 1798838474.4050057, 1798838474.4050057, NULL, NULL, NULL, 2838240000, 'u1', 'To cancel', NULL, NULL, NULL, NULL, 1, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, '{}', false, NULL, true, '{"canceled":{"name":"undo","queue":"default","retention":2838240000.0,"run_at":0.0,"priority":0,"resumes":true,"owner":"u1","blocked":0,"from_client":false,"parent_claim":0,"parameter":"task"}}', '[{"kind":"question","name":"size","until":"2116-12-10T21:21:14.407986Z","prompt":"size","schema":{"type":"integer"}},{"kind":"tasks","name":"part","until":null,"prompt":null,"schema":null}]', 4637078474.407986, false, 'owner u1', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_tasks VALUES ('01a2d320d71802b244ae54a5997b06f7', 'echo', 'succeeded', 0, 0, 'mail', 1, 0, 0, 0, false, true, false, 'fc588f000955', NULL, 1798838474.520735, 1798838474.520735, 1798838474.520735, 1798838474.5223067, 4637078474.522306, NULL, 2838240000, NULL, NULL, NULL, NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL, '5', '{"value":5}', false, NULL, false, NULL, NULL, NULL, false, '', false, NULL, NULL, NULL, NULL, NULL, 0, NULL, 1);
INSERT INTO public.longtasks_version VALUES ('0002');
INSERT INTO public.longtasks_workers VALUES ('fc588f000955', 'example', 4412, 32, '["default","mail"]', 1798838474.1260872, 1798838474.4486883, 1798838485.520735, false);
ALTER TABLE ONLY public.longtasks_abandoned_attempts
    ADD CONSTRAINT longtasks_abandoned_attempts_pkey PRIMARY KEY (task_id, claim);
ALTER TABLE ONLY public.longtasks_attempts
    ADD CONSTRAINT longtasks_attempts_pkey PRIMARY KEY (task_id, number);
ALTER TABLE ONLY public.longtasks_awaited
    ADD CONSTRAINT longtasks_awaited_pkey PRIMARY KEY (task_id, step, needs);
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
ALTER TABLE ONLY public.longtasks_errors
    ADD CONSTRAINT longtasks_errors_pkey PRIMARY KEY (name, cause);
ALTER TABLE ONLY public.longtasks_files
    ADD CONSTRAINT longtasks_files_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.longtasks_history
    ADD CONSTRAINT longtasks_history_pkey PRIMARY KEY (span, name, start);
ALTER TABLE ONLY public.longtasks_jobs
    ADD CONSTRAINT longtasks_jobs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.longtasks_keys
    ADD CONSTRAINT longtasks_keys_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.longtasks_links
    ADD CONSTRAINT longtasks_links_pkey PRIMARY KEY (task_id, needs);
ALTER TABLE ONLY public.longtasks_notices
    ADD CONSTRAINT longtasks_notices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.longtasks_outputs
    ADD CONSTRAINT longtasks_outputs_pkey PRIMARY KEY (task_id, number);
ALTER TABLE ONLY public.longtasks_paused_queues
    ADD CONSTRAINT longtasks_paused_queues_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.longtasks_rate_logs
    ADD CONSTRAINT longtasks_rate_logs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.longtasks_reports
    ADD CONSTRAINT longtasks_reports_pkey PRIMARY KEY (task_id);
ALTER TABLE ONLY public.longtasks_result_waits
    ADD CONSTRAINT longtasks_result_waits_pkey PRIMARY KEY (worker);
ALTER TABLE ONLY public.longtasks_samples
    ADD CONSTRAINT longtasks_samples_pkey PRIMARY KEY (minute);
ALTER TABLE ONLY public.longtasks_served_queues
    ADD CONSTRAINT longtasks_served_queues_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.longtasks_sessions
    ADD CONSTRAINT longtasks_sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.longtasks_signals
    ADD CONSTRAINT longtasks_signals_pkey PRIMARY KEY (task_id, key);
ALTER TABLE ONLY public.longtasks_signing_keys
    ADD CONSTRAINT longtasks_signing_keys_pkey PRIMARY KEY (secret);
ALTER TABLE ONLY public.longtasks_steps
    ADD CONSTRAINT longtasks_steps_pkey PRIMARY KEY (task_id, name, occurrence);
ALTER TABLE ONLY public.longtasks_task_types
    ADD CONSTRAINT longtasks_task_types_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.longtasks_tasks
    ADD CONSTRAINT longtasks_tasks_pkey PRIMARY KEY (id) WITH (deduplicate_items=off, fillfactor='66');
ALTER TABLE ONLY public.longtasks_version
    ADD CONSTRAINT longtasks_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.longtasks_workers
    ADD CONSTRAINT longtasks_workers_pkey PRIMARY KEY (id);
CREATE INDEX longtasks_awaited_needs ON public.longtasks_awaited USING btree (needs);
CREATE INDEX longtasks_due_jobs_open ON public.longtasks_due_jobs USING btree (job, status, scheduled_for) WHERE open;
CREATE INDEX longtasks_due_jobs_serial ON public.longtasks_due_jobs USING btree (status, scheduled_for, job) WHERE (open AND serial);
CREATE INDEX longtasks_due_jobs_task ON public.longtasks_due_jobs USING btree (task_id) WHERE (task_id IS NOT NULL);
CREATE INDEX longtasks_files_task ON public.longtasks_files USING btree (task_id, touched_at);
CREATE INDEX longtasks_jobs_due ON public.longtasks_jobs USING btree (next_run_at) WHERE (paused_by IS NULL);
CREATE INDEX longtasks_keys_task ON public.longtasks_keys USING btree (task_id);
CREATE INDEX longtasks_links_needs ON public.longtasks_links USING btree (needs);
CREATE INDEX longtasks_rate_logs_due ON public.longtasks_rate_logs USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX longtasks_signals_waking ON public.longtasks_signals USING btree (sent_at) WHERE must_wake;
CREATE INDEX longtasks_tasks_blocked ON public.longtasks_tasks USING btree (blocked_by, priority DESC, blocked_at, id) WHERE (blocked = 1);
CREATE INDEX longtasks_tasks_expiry ON public.longtasks_tasks USING btree (expires_at) WITH (fillfactor='100') WHERE (expires_at IS NOT NULL);
CREATE INDEX longtasks_tasks_job ON public.longtasks_tasks USING btree (job, id) WHERE (job IS NOT NULL);
CREATE INDEX longtasks_tasks_line ON public.longtasks_tasks USING btree (line, priority DESC, run_at, id) WHERE ((line IS NOT NULL) AND (order_at IS NULL) AND (status = 'queued'::text));
CREATE INDEX longtasks_tasks_listed ON public.longtasks_tasks USING btree (name, status, id) WITH (deduplicate_items=off, fillfactor='100') WHERE (name <> ''::text);
CREATE INDEX longtasks_tasks_order ON public.longtasks_tasks USING btree (line, order_at, id) WHERE ((order_at IS NOT NULL) AND (finished_at IS NULL));
CREATE INDEX longtasks_tasks_owner ON public.longtasks_tasks USING btree (owner, id) WHERE (owner IS NOT NULL);
CREATE INDEX longtasks_tasks_parent ON public.longtasks_tasks USING btree (parent, id) WHERE (parent IS NOT NULL);
CREATE INDEX longtasks_tasks_pending ON public.longtasks_tasks USING btree (name, party) WHERE (from_client AND (finished_at IS NULL));
CREATE INDEX longtasks_tasks_queued ON public.longtasks_tasks USING btree (name, blocked, priority DESC, party DESC, run_at, id) WITH (deduplicate_items=off, fillfactor='100') WHERE (status = 'queued'::text);
CREATE INDEX longtasks_tasks_scheduled ON public.longtasks_tasks USING btree (run_at) WHERE (status = 'scheduled'::text);
CREATE INDEX longtasks_tasks_stale ON public.longtasks_tasks USING btree (stale_at) WHERE (stale_at IS NOT NULL);
CREATE INDEX longtasks_tasks_waking ON public.longtasks_tasks USING btree (wake_at) WHERE (wake_at IS NOT NULL);
CREATE TRIGGER longtasks_count_delete AFTER DELETE ON public.longtasks_tasks REFERENCING OLD TABLE AS departed FOR EACH STATEMENT EXECUTE FUNCTION public.longtasks_count_delete();
CREATE TRIGGER longtasks_count_insert AFTER INSERT ON public.longtasks_tasks REFERENCING NEW TABLE AS arrived FOR EACH STATEMENT EXECUTE FUNCTION public.longtasks_count_insert();
CREATE TRIGGER longtasks_count_update AFTER UPDATE ON public.longtasks_tasks REFERENCING OLD TABLE AS departed NEW TABLE AS arrived FOR EACH STATEMENT EXECUTE FUNCTION public.longtasks_count_update();
