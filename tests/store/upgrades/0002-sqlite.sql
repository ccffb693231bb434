BEGIN TRANSACTION;
CREATE TABLE longtasks_abandoned_attempts (
	task_id TEXT NOT NULL, 
	claim INTEGER NOT NULL, 
	worker TEXT NOT NULL, 
	name TEXT NOT NULL, 
	limit_key TEXT, 
	job TEXT, 
	serial BOOLEAN NOT NULL, 
	PRIMARY KEY (task_id, claim)
);
CREATE TABLE longtasks_attempts (
	task_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	worker TEXT, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	outcome TEXT NOT NULL, 
	error TEXT, 
	log TEXT, 
	PRIMARY KEY (task_id, number)
);
INSERT INTO "longtasks_attempts" VALUES('01a2cd47414203a5f7cbb8ecb73648b6',1,'03dbc8079624',1.79874032877023243904e+09,1.79874032877339434624e+09,'failed','{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 39, in run\n    exit = await calls.with_dependencies(execution, host.app, body)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 72, in with_dependencies\n    return await run({})\n           ^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 45, in awaited\n    value = await callables.finished(value)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/plumbing/callables.py\", line 102, in finished\n    awaited, value = value, await value\n                            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL);
INSERT INTO "longtasks_attempts" VALUES('01a2cd47418102b18ded82d45d929941',1,'03dbc8079624',1.79874032883465456963e+09,1.79874032883761978149e+09,'failed','{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 39, in run\n    exit = await calls.with_dependencies(execution, host.app, body)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 72, in with_dependencies\n    return await run({})\n           ^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 45, in awaited\n    value = await callables.finished(value)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/plumbing/callables.py\", line 102, in finished\n    awaited, value = value, await value\n                            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL);
INSERT INTO "longtasks_attempts" VALUES('01a2cd47418f0120525f0b00a24a3cbb',1,'03dbc8079624',1.79874032884985876083e+09,NULL,'running',NULL,'["A line"]');
INSERT INTO "longtasks_attempts" VALUES('01a2cd474195011b331d09cc119ef657',1,'03dbc8079624',1.79874032885348629951e+09,1.79874032886090731621e+09,'succeeded',NULL,NULL);
CREATE TABLE longtasks_checkpoints (
	task_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (task_id)
);
INSERT INTO "longtasks_checkpoints" VALUES('01a2cd47418f0120525f0b00a24a3cbb','{"page":7}');
CREATE TABLE longtasks_chunks (
	file_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (file_id, number)
);
INSERT INTO "longtasks_chunks" VALUES('82a651bcd61d94eda4c8de6dea47a75e',0,X'C5BE6C75C5A56F75C48D6BC3BD');
INSERT INTO "longtasks_chunks" VALUES('f7586de71fff69fb85823d7de9f5490d',0,X'C5BD4C55C5A44F55C48C4BC39D');
CREATE TABLE longtasks_counts (
	name TEXT NOT NULL, 
	status TEXT NOT NULL, 
	shard INTEGER NOT NULL, 
	present BIGINT NOT NULL, 
	entered BIGINT NOT NULL, 
	PRIMARY KEY (name, status, shard)
);
INSERT INTO "longtasks_counts" VALUES('shout','queued',0,0,1);
INSERT INTO "longtasks_counts" VALUES('shout','running',0,0,1);
INSERT INTO "longtasks_counts" VALUES('shout','succeeded',0,1,1);
INSERT INTO "longtasks_counts" VALUES('echo','queued',0,0,6);
INSERT INTO "longtasks_counts" VALUES('echo','running',0,0,6);
INSERT INTO "longtasks_counts" VALUES('echo','succeeded',0,4,4);
INSERT INTO "longtasks_counts" VALUES('echo','failed',0,2,2);
INSERT INTO "longtasks_counts" VALUES('echo','scheduled',0,1,2);
INSERT INTO "longtasks_counts" VALUES('echo','canceled',0,1,1);
INSERT INTO "longtasks_counts" VALUES('long','queued',0,1,2);
INSERT INTO "longtasks_counts" VALUES('long','running',0,1,1);
INSERT INTO "longtasks_counts" VALUES('parent','queued',0,0,1);
INSERT INTO "longtasks_counts" VALUES('parent','running',0,1,1);
CREATE TABLE longtasks_declarations (
	job TEXT NOT NULL, 
	worker TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	PRIMARY KEY (job, worker)
);
CREATE TABLE longtasks_due_jobs (
	job TEXT NOT NULL, 
	scheduled_for DOUBLE NOT NULL, 
	status TEXT NOT NULL, 
	open BOOLEAN NOT NULL, 
	serial BOOLEAN NOT NULL, 
	alone BOOLEAN NOT NULL, 
	manual BOOLEAN NOT NULL, 
	reason TEXT, 
	task_id TEXT, 
	template TEXT, 
	PRIMARY KEY (job, scheduled_for)
);
INSERT INTO "longtasks_due_jobs" VALUES('yearly',1.79874032881659889221e+09,'succeeded',0,0,1,1,NULL,'01a2cd47416f01c0985165c1474e0905',NULL);
INSERT INTO "longtasks_due_jobs" VALUES('nightly',1.79874032883465504646e+09,'failed',0,0,1,1,NULL,'01a2cd47418102b18ded82d45d929941',NULL);
CREATE TABLE longtasks_files (
	id TEXT NOT NULL, 
	task_id TEXT, 
	touched_at DOUBLE NOT NULL, 
	size BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "longtasks_files" VALUES('82a651bcd61d94eda4c8de6dea47a75e','01a2cd474120020e01427caec0a9900f',1.79874032874158644676e+09,13,'tiše.txt','text/plain');
INSERT INTO "longtasks_files" VALUES('f7586de71fff69fb85823d7de9f5490d','01a2cd474120020e01427caec0a9900f',1.79874032875584220886e+09,13,'hlasitě.txt','text/plain');
CREATE TABLE longtasks_jobs (
	name TEXT NOT NULL, 
	task TEXT NOT NULL, 
	source TEXT NOT NULL, 
	declared TEXT, 
	created_at DOUBLE NOT NULL, 
	anchor DOUBLE NOT NULL, 
	next_run_at DOUBLE, 
	paused_by TEXT, 
	paused_reason TEXT, 
	last_started_at DOUBLE, 
	last_finished_at DOUBLE, 
	last_success_at DOUBLE, 
	consecutive_failures INTEGER DEFAULT '0' NOT NULL, 
	last_error TEXT, 
	spec TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "longtasks_jobs" VALUES('yearly','echo','api',NULL,1.79874032879053044319e+09,1798740328.79053,3376749928.79053,NULL,NULL,1.79874032881659913063e+09,1.79874032882639718056e+09,1.79874032882639718056e+09,0,NULL,'{"every":"P50Y1D","args":{"value":4},"name":"yearly","task":"echo"}');
INSERT INTO "longtasks_jobs" VALUES('nightly','echo','api',NULL,1.79874032880824017525e+09,1798740328.80824,1798767000.0,'admin','Paused by an admin.',1.79874032883465456963e+09,1.79874032883761978149e+09,NULL,1,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 39, in run\n    exit = await calls.with_dependencies(execution, host.app, body)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 72, in with_dependencies\n    return await run({})\n           ^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 45, in awaited\n    value = await callables.finished(value)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/plumbing/callables.py\", line 102, in finished\n    awaited, value = value, await value\n                            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}','{"cron":"30 2 * * *","timezone":"Europe/Prague","args":{"value":0},"name":"nightly","task":"echo"}');
CREATE TABLE longtasks_keys (
	"key" TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "longtasks_keys" VALUES('d66c89c82ce06a3179f19f09fc18c506','01a2cd47413b00b8ae7552dca5b1371b','2789f2efcda696d3f3dbbe5d3befd885');
INSERT INTO "longtasks_keys" VALUES('02e59e98a7a16ccc058e659d72108d74','01a2cd47418f0120525f0b00a24a3cbb','');
INSERT INTO "longtasks_keys" VALUES('962c576fca1c9abee62710799db447d1','01a2cd474199026c65308d6787655e11','');
CREATE TABLE longtasks_links (
	task_id TEXT NOT NULL, 
	needs TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	starts INTEGER NOT NULL, 
	counted_as TEXT, 
	seen BOOLEAN DEFAULT false NOT NULL, 
	PRIMARY KEY (task_id, needs)
);
INSERT INTO "longtasks_links" VALUES('01a2cd474195011b331d09cc119ef657','01a2cd4741970282cbd91e84fc88616b','5f9866bbfe69101c26cc2dd1a2164be1',1,'succeeded',0);
INSERT INTO "longtasks_links" VALUES('01a2cd474195011b331d09cc119ef657','01a2cd474199026c65308d6787655e11','de68751d135e053a3c425b57e8249e92',1,NULL,0);
CREATE TABLE longtasks_outputs (
	task_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (task_id, number)
);
INSERT INTO "longtasks_outputs" VALUES('01a2cd47418f0120525f0b00a24a3cbb',1,1,'"A piece"');
CREATE TABLE longtasks_paused_queues (
	name TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "longtasks_paused_queues" VALUES('idle');
CREATE TABLE longtasks_rate_logs (
	name TEXT NOT NULL, 
	starts TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "longtasks_rate_logs" VALUES('@long','[[1798740328.8498588, 1]]');
CREATE TABLE longtasks_reports (
	task_id TEXT NOT NULL, 
	outputs INTEGER, 
	progress TEXT, 
	PRIMARY KEY (task_id)
);
INSERT INTO "longtasks_reports" VALUES('01a2cd47418f0120525f0b00a24a3cbb',1,'{"done":1,"total":2,"percent":50.0,"message":"Halfway"}');
CREATE TABLE longtasks_samples (
	minute INTEGER NOT NULL, 
	succeeded BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	PRIMARY KEY (minute)
);
INSERT INTO "longtasks_samples" VALUES(29979005,0,0);
CREATE TABLE longtasks_sessions (
	id TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE longtasks_signing_keys (
	secret TEXT NOT NULL, 
	PRIMARY KEY (secret)
);
INSERT INTO "longtasks_signing_keys" VALUES('0000000000000000000000000000000000000000000000000000000000000000');
CREATE TABLE longtasks_task_types (
	name TEXT NOT NULL, 
	signature TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "longtasks_task_types" VALUES('long','d2f66514e01eceaf51d7128aef805020');
CREATE TABLE longtasks_tasks (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	status TEXT NOT NULL, 
	blocked INTEGER NOT NULL, 
	priority INTEGER NOT NULL, 
	queue TEXT NOT NULL, 
	attempts INTEGER DEFAULT '0' NOT NULL, 
	failures INTEGER DEFAULT '0' NOT NULL, 
	crashes INTEGER DEFAULT '0' NOT NULL, 
	interruptions INTEGER DEFAULT '0' NOT NULL, 
	cancel_requested BOOLEAN DEFAULT false NOT NULL, 
	resumes BOOLEAN NOT NULL, 
	linked BOOLEAN DEFAULT false NOT NULL, 
	worker TEXT, 
	pending_status TEXT, 
	created_at DOUBLE NOT NULL, 
	run_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	expires_at DOUBLE, 
	refused_since DOUBLE, 
	retention DOUBLE NOT NULL, 
	owner TEXT, 
	title TEXT, 
	limit_key TEXT, 
	job TEXT, 
	scheduled_for TEXT, 
	parent TEXT, 
	children INTEGER DEFAULT '0' NOT NULL, 
	children_succeeded INTEGER DEFAULT '0' NOT NULL, 
	children_failed INTEGER DEFAULT '0' NOT NULL, 
	children_canceled INTEGER DEFAULT '0' NOT NULL, 
	overrides TEXT, 
	trace TEXT, 
	webhook TEXT, 
	then_url TEXT, 
	error TEXT, 
	result TEXT, 
	args TEXT NOT NULL, shared BOOLEAN DEFAULT false NOT NULL, unique_key TEXT, claims INTEGER DEFAULT '0' NOT NULL
        CONSTRAINT longtasks_tasks_state CHECK (CASE status
    WHEN 'queued' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked BETWEEN 0 AND 3
    WHEN 'scheduled' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked IN (0, 2)
    WHEN 'running' THEN finished_at IS NULL AND blocked = 0
    ELSE (status = 'succeeded' OR status = 'failed' OR status = 'canceled')
        AND finished_at IS NOT NULL AND blocked = 0 END
AND (pending_status IS NULL OR status = 'running'
    AND (pending_status = 'succeeded' OR pending_status = 'failed' OR pending_status = 'canceled'))
AND (expires_at IS NULL OR finished_at IS NOT NULL)), 
	PRIMARY KEY (id)
);
INSERT INTO "longtasks_tasks" VALUES('01a2cd474120020e01427caec0a9900f','shout','succeeded',0,0,'default',1,0,0,0,0,1,0,'03dbc8079624',NULL,1.7987403287437171936e+09,1.7987403287437171936e+09,1.7987403287437171936e+09,1.79874032875738382339e+09,4.63698032875738334656e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'{"name":"hlasitě.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cd474120020e01427caec0a9900f/files/f7586de71fff69fb85823d7de9f5490d"}','{"source":{"name":"tiše.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cd474120020e01427caec0a9900f/files/82a651bcd61d94eda4c8de6dea47a75e"}}',0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd47413b00b8ae7552dca5b1371b','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,'03dbc8079624',NULL,1.79874032876567029953e+09,1.79874032876567029953e+09,1.79874032876567029953e+09,1.79874032876808285713e+09,4.63698032876808261871e+09,NULL,2838240000.0,NULL,'Keyed',NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'{"nul":"\u0000"}','{"value":{"nul":"\u0000"}}',0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd47414203a5f7cbb8ecb73648b6','echo','failed',0,0,'mail',1,0,0,0,0,1,0,'03dbc8079624',NULL,1.79874032877023243904e+09,1.79874032877023243904e+09,1.79874032877023243904e+09,1.79874032877339434624e+09,4.63698032877339458466e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 39, in run\n    exit = await calls.with_dependencies(execution, host.app, body)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 72, in with_dependencies\n    return await run({})\n           ^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 45, in awaited\n    value = await callables.finished(value)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/plumbing/callables.py\", line 102, in finished\n    awaited, value = value, await value\n                            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL,'{"value":0}',0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd47414c00abd44a5b58970ca88d','echo','canceled',0,0,'mail',0,0,0,0,1,1,0,NULL,NULL,1.79874032878055953979e+09,4.63698032878032398224e+09,NULL,1.79874032878187799454e+09,4.6369803287818775177e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"canceled","message":"The task was canceled.","detail":null}',NULL,'{"value":2}',0,NULL,0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd474152022732822b1045ff26aa','echo','scheduled',0,3,'mail',0,0,0,0,0,1,0,NULL,NULL,1.79874032878677487373e+09,4.63698032878659915924e+09,NULL,NULL,NULL,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"value":3}',0,NULL,0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd47416f01c0985165c1474e0905','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,'03dbc8079624',NULL,1.79874032881659913063e+09,1.79874032881659913063e+09,1.79874032881659913063e+09,1.79874032882639718056e+09,4.63698032882639694214e+09,NULL,2838240000.0,NULL,NULL,NULL,'yearly','2026-12-31T18:05:28.816599+00:00 UTC',NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'4','{"value":4}',0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd47418102b18ded82d45d929941','echo','failed',0,0,'mail',1,0,0,0,0,1,0,'03dbc8079624',NULL,1.79874032883465456963e+09,1.79874032883465456963e+09,1.79874032883465456963e+09,1.79874032883761978149e+09,4636980328.83762,NULL,2838240000.0,NULL,NULL,NULL,'nightly','2026-12-31T18:05:28.834655+00:00 Europe/Prague',NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 39, in run\n    exit = await calls.with_dependencies(execution, host.app, body)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 72, in with_dependencies\n    return await run({})\n           ^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 45, in awaited\n    value = await callables.finished(value)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/plumbing/callables.py\", line 102, in finished\n    awaited, value = value, await value\n                            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL,'{"value":0}',0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd47418f0120525f0b00a24a3cbb','long','running',0,0,'default',1,0,0,0,0,1,0,'03dbc8079624',NULL,1.79874032884985876083e+09,1.79874032884985876083e+09,1.79874032884985876083e+09,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":1}',0,'02e59e98a7a16ccc058e659d72108d74',1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd474195011b331d09cc119ef657','parent','running',0,0,'default',1,0,0,0,0,1,0,'03dbc8079624','succeeded',1.79874032885348629951e+09,1.79874032885348629951e+09,1.79874032885348629951e+09,NULL,NULL,NULL,2838240000.0,'u1',NULL,NULL,NULL,NULL,NULL,2,1,0,0,NULL,NULL,NULL,NULL,NULL,'"all done"','{}',0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd4741970282cbd91e84fc88616b','echo','succeeded',0,0,'mail',1,0,0,0,0,1,1,'03dbc8079624',NULL,1.79874032885578608513e+09,1.79874032885578608513e+09,1.79874032885578608513e+09,1.79874032885811495781e+09,NULL,NULL,2838240000.0,'u1',NULL,NULL,NULL,NULL,'01a2cd474195011b331d09cc119ef657',0,0,0,0,NULL,NULL,NULL,NULL,NULL,'1','{"value":1}',0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd474199026c65308d6787655e11','long','queued',1,0,'default',0,0,0,0,0,1,1,NULL,NULL,1.79874032885811495781e+09,1.79874032885811495781e+09,NULL,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,'01a2cd474195011b331d09cc119ef657',0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":3}',0,'962c576fca1c9abee62710799db447d1',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd47419e01d450761abca5c3dc17','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,'03dbc8079624',NULL,1.79874032886293816566e+09,1.79874032886293816566e+09,1.79874032886293816566e+09,1.79874032886421442032e+09,4.63698032886421394348e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'5','{"value":5}',0,NULL,1);
CREATE TABLE longtasks_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT longtasks_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "longtasks_version" VALUES('0002');
CREATE TABLE longtasks_workers (
	id TEXT NOT NULL, 
	host TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	concurrency INTEGER NOT NULL, 
	queues TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	stopping BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "longtasks_workers" VALUES('03dbc8079624','example',18468,32,'["default","mail"]',1798740328.72433,1.79874032872879695892e+09,1.79874032972879695892e+09,0);
CREATE INDEX longtasks_tasks_expiry ON longtasks_tasks (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX longtasks_tasks_job ON longtasks_tasks (job, id) WHERE job IS NOT NULL;
CREATE INDEX longtasks_tasks_listed ON longtasks_tasks (name, status, id) WHERE name <> '';
CREATE INDEX longtasks_tasks_owner ON longtasks_tasks (owner, id) WHERE owner IS NOT NULL;
CREATE INDEX longtasks_tasks_parent ON longtasks_tasks (parent, id) WHERE parent IS NOT NULL;
CREATE INDEX longtasks_tasks_pending ON longtasks_tasks (owner, name) WHERE owner IS NOT NULL AND finished_at IS NULL;
CREATE INDEX longtasks_tasks_queued ON longtasks_tasks (name, blocked, priority DESC, id) WHERE status = 'queued';
CREATE INDEX longtasks_tasks_scheduled ON longtasks_tasks (run_at) WHERE status = 'scheduled';
CREATE INDEX longtasks_keys_task ON longtasks_keys (task_id);
CREATE INDEX longtasks_files_task ON longtasks_files (task_id, touched_at);
CREATE INDEX longtasks_jobs_due ON longtasks_jobs (next_run_at) WHERE paused_by IS NULL;
CREATE INDEX longtasks_due_jobs_open ON longtasks_due_jobs (job, status, scheduled_for) WHERE open;
CREATE INDEX longtasks_due_jobs_serial ON longtasks_due_jobs (status, scheduled_for, job) WHERE open AND serial;
CREATE INDEX longtasks_due_jobs_task ON longtasks_due_jobs (task_id) WHERE task_id IS NOT NULL;
CREATE TRIGGER longtasks_count_insert AFTER INSERT ON longtasks_tasks BEGIN 
    INSERT INTO longtasks_counts VALUES (new.name, new.status, 0, 1, 1)
    ON CONFLICT (name, status, shard) DO UPDATE SET present = present + 1, entered = entered + 1; END;
CREATE TRIGGER longtasks_count_update AFTER UPDATE OF status ON longtasks_tasks WHEN old.status <> new.status
        BEGIN 
    UPDATE longtasks_counts SET present = present - 1
    WHERE name = old.name AND status = old.status AND shard = 0; 
    INSERT INTO longtasks_counts VALUES (new.name, new.status, 0, 1, 1)
    ON CONFLICT (name, status, shard) DO UPDATE SET present = present + 1, entered = entered + 1; END;
CREATE TRIGGER longtasks_count_delete AFTER DELETE ON longtasks_tasks BEGIN 
    UPDATE longtasks_counts SET present = present - 1
    WHERE name = old.name AND status = old.status AND shard = 0; END;
CREATE INDEX longtasks_links_needs ON longtasks_links (needs);
CREATE INDEX longtasks_tasks_limited ON longtasks_tasks (limit_key, priority DESC, id) WHERE blocked = 1;
COMMIT;
