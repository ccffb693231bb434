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
INSERT INTO "longtasks_attempts" VALUES('01a2cd56ea30033ae93b39470cb8bdb7',1,'e0e699bd7df8',1.79874135505622577667e+09,1.79874135505846428871e+09,'failed','{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 40, in run\n    exit = await calls.with_dependencies(execution, host.app, body)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 65, in with_dependencies\n    return await run({})\n           ^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 38, in awaited\n    value = await callables.finished(value)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/plumbing/callables.py\", line 102, in finished\n    awaited, value = value, await value\n                            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL);
INSERT INTO "longtasks_attempts" VALUES('01a2cd56ea690091a91d5d536481f340',1,'e0e699bd7df8',1.79874135511444067955e+09,1.79874135511738681793e+09,'failed','{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 40, in run\n    exit = await calls.with_dependencies(execution, host.app, body)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 65, in with_dependencies\n    return await run({})\n           ^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 38, in awaited\n    value = await callables.finished(value)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/plumbing/callables.py\", line 102, in finished\n    awaited, value = value, await value\n                            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL);
INSERT INTO "longtasks_attempts" VALUES('01a2cd56ea7303d2dcba1be2fc6dfdbd',1,'e0e699bd7df8',1.79874135512652230263e+09,NULL,'running',NULL,'["A line"]');
INSERT INTO "longtasks_attempts" VALUES('01a2cd56ea7a020e0f5cb832a31c7646',1,'e0e699bd7df8',1.79874135513198328018e+09,1.79874135514217233658e+09,'succeeded',NULL,NULL);
CREATE TABLE longtasks_awaited (
	task_id TEXT NOT NULL, 
	step INTEGER NOT NULL, 
	needs TEXT NOT NULL, 
	PRIMARY KEY (task_id, step, needs)
);
CREATE TABLE longtasks_checkpoints (
	task_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (task_id)
);
INSERT INTO "longtasks_checkpoints" VALUES('01a2cd56ea7303d2dcba1be2fc6dfdbd','{"page":7}');
CREATE TABLE longtasks_chunks (
	file_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (file_id, number)
);
INSERT INTO "longtasks_chunks" VALUES('aef7ae7a54df15dcbb5924c74eff60ce',0,X'C5BE6C75C5A56F75C48D6BC3BD');
INSERT INTO "longtasks_chunks" VALUES('556737dbe298b8df66a4bc2ec2726156',0,X'C5BD4C55C5A44F55C48C4BC39D');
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
INSERT INTO "longtasks_due_jobs" VALUES('yearly',1.79874135509768509865e+09,'succeeded',0,0,1,1,NULL,'01a2cd56ea5800c4d589fb55c395a9af',NULL);
INSERT INTO "longtasks_due_jobs" VALUES('nightly',1.79874135511444091797e+09,'failed',0,0,1,1,NULL,'01a2cd56ea690091a91d5d536481f340',NULL);
CREATE TABLE longtasks_files (
	id TEXT NOT NULL, 
	task_id TEXT, 
	touched_at DOUBLE NOT NULL, 
	size BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "longtasks_files" VALUES('aef7ae7a54df15dcbb5924c74eff60ce','01a2cd56ea1a03152c1c29b5f7336400',1.79874135503856682777e+09,13,'tiše.txt','text/plain');
INSERT INTO "longtasks_files" VALUES('556737dbe298b8df66a4bc2ec2726156','01a2cd56ea1a03152c1c29b5f7336400',1798741355.04814,13,'hlasitě.txt','text/plain');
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
INSERT INTO "longtasks_jobs" VALUES('yearly','echo','api',NULL,1798741355.07415,1798741355.07415,3376750955.07415,NULL,NULL,1.79874135509768533707e+09,1.79874135510780644417e+09,1.79874135510780644417e+09,0,NULL,'{"every":"P50Y1D","args":{"value":4},"name":"yearly","task":"echo"}');
INSERT INTO "longtasks_jobs" VALUES('nightly','echo','api',NULL,1.79874135508964323997e+09,1.79874135508964300156e+09,1798767000.0,'admin','Paused by an admin.',1.79874135511444067955e+09,1.79874135511738681793e+09,NULL,1,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 40, in run\n    exit = await calls.with_dependencies(execution, host.app, body)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 65, in with_dependencies\n    return await run({})\n           ^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 38, in awaited\n    value = await callables.finished(value)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/plumbing/callables.py\", line 102, in finished\n    awaited, value = value, await value\n                            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}','{"cron":"30 2 * * *","timezone":"Europe/Prague","args":{"value":0},"name":"nightly","task":"echo"}');
CREATE TABLE longtasks_keys (
	"key" TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "longtasks_keys" VALUES('d66c89c82ce06a3179f19f09fc18c506','01a2cd56ea2b0217fdaa94438fc94bfc','2789f2efcda696d3f3dbbe5d3befd885');
INSERT INTO "longtasks_keys" VALUES('02e59e98a7a16ccc058e659d72108d74','01a2cd56ea7303d2dcba1be2fc6dfdbd','');
INSERT INTO "longtasks_keys" VALUES('962c576fca1c9abee62710799db447d1','01a2cd56ea7f0035e42da06ffc56fa96','');
CREATE TABLE longtasks_links (
	task_id TEXT NOT NULL, 
	needs TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	starts INTEGER NOT NULL, 
	counted_as TEXT, 
	seen BOOLEAN DEFAULT false NOT NULL, 
	PRIMARY KEY (task_id, needs)
);
INSERT INTO "longtasks_links" VALUES('01a2cd56ea7a020e0f5cb832a31c7646','01a2cd56ea7d030104827efeab3223c5','5f9866bbfe69101c26cc2dd1a2164be1',1,'succeeded',0);
INSERT INTO "longtasks_links" VALUES('01a2cd56ea7a020e0f5cb832a31c7646','01a2cd56ea7f0035e42da06ffc56fa96','de68751d135e053a3c425b57e8249e92',1,NULL,0);
CREATE TABLE longtasks_outputs (
	task_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (task_id, number)
);
INSERT INTO "longtasks_outputs" VALUES('01a2cd56ea7303d2dcba1be2fc6dfdbd',1,1,'"A piece"');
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
INSERT INTO "longtasks_rate_logs" VALUES('@long','[[1798741355.1265223, 1]]');
CREATE TABLE longtasks_reports (
	task_id TEXT NOT NULL, 
	outputs INTEGER, 
	progress TEXT, 
	PRIMARY KEY (task_id)
);
INSERT INTO "longtasks_reports" VALUES('01a2cd56ea7303d2dcba1be2fc6dfdbd',1,'{"done":1,"total":2,"percent":50.0,"message":"Halfway"}');
CREATE TABLE longtasks_samples (
	minute INTEGER NOT NULL, 
	succeeded BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	PRIMARY KEY (minute)
);
INSERT INTO "longtasks_samples" VALUES(29979022,0,0);
CREATE TABLE longtasks_sessions (
	id TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE longtasks_signals (
	task_id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	step INTEGER, 
	sent_at DOUBLE NOT NULL, 
	size INTEGER NOT NULL, 
	value TEXT, 
	PRIMARY KEY (task_id, "key")
);
CREATE TABLE longtasks_signing_keys (
	secret TEXT NOT NULL, 
	PRIMARY KEY (secret)
);
INSERT INTO "longtasks_signing_keys" VALUES('0000000000000000000000000000000000000000000000000000000000000000');
CREATE TABLE longtasks_steps (
	task_id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	occurrence INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	status TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	finished_at DOUBLE, 
	until DOUBLE, 
	child TEXT, 
	again BOOLEAN NOT NULL, 
	details TEXT, 
	value TEXT, 
	PRIMARY KEY (task_id, name, occurrence)
);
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
	args TEXT NOT NULL, shared BOOLEAN DEFAULT false NOT NULL, unique_key TEXT, needs_others BOOLEAN DEFAULT false NOT NULL, follow_ups TEXT, waits TEXT, wake_at DOUBLE, wake_requested BOOLEAN DEFAULT false NOT NULL, claims INTEGER DEFAULT '0' NOT NULL
        CONSTRAINT longtasks_tasks_state CHECK (CASE status
    WHEN 'queued' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked BETWEEN 0 AND 3
    WHEN 'scheduled' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked IN (0, 2)
    WHEN 'waiting' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked = 0 AND waits IS NOT NULL
    WHEN 'running' THEN finished_at IS NULL AND blocked = 0
    ELSE (status = 'succeeded' OR status = 'failed' OR status = 'canceled')
        AND finished_at IS NOT NULL AND blocked = 0 END
AND (pending_status IS NULL OR status = 'running'
    AND (pending_status = 'succeeded' OR pending_status = 'failed' OR pending_status = 'canceled'))
AND (expires_at IS NULL OR finished_at IS NOT NULL)
AND (wake_at IS NULL OR status = 'waiting')), 
	PRIMARY KEY (id)
);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea1a03152c1c29b5f7336400','shout','succeeded',0,0,'default',1,0,0,0,0,1,0,'e0e699bd7df8',NULL,1.79874135504079341888e+09,1.79874135504079341888e+09,1.79874135504079341888e+09,1.79874135504999661446e+09,4.63698135504999637604e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'{"name":"hlasitě.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cd56ea1a03152c1c29b5f7336400/files/556737dbe298b8df66a4bc2ec2726156"}','{"source":{"name":"tiše.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cd56ea1a03152c1c29b5f7336400/files/aef7ae7a54df15dcbb5924c74eff60ce"}}',0,NULL,0,NULL,NULL,NULL,0,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea2b0217fdaa94438fc94bfc','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,'e0e699bd7df8',NULL,1.79874135505234408379e+09,1.79874135505234408379e+09,1.79874135505234408379e+09,1.79874135505453133583e+09,4.63698135505453109741e+09,NULL,2838240000.0,NULL,'Keyed',NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'{"nul":"\u0000"}','{"value":{"nul":"\u0000"}}',0,NULL,0,NULL,NULL,NULL,0,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea30033ae93b39470cb8bdb7','echo','failed',0,0,'mail',1,0,0,0,0,1,0,'e0e699bd7df8',NULL,1.79874135505622577667e+09,1.79874135505622577667e+09,1.79874135505622577667e+09,1.79874135505846428871e+09,4.63698135505846405029e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 40, in run\n    exit = await calls.with_dependencies(execution, host.app, body)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 65, in with_dependencies\n    return await run({})\n           ^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 38, in awaited\n    value = await callables.finished(value)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/plumbing/callables.py\", line 102, in finished\n    awaited, value = value, await value\n                            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL,'{"value":0}',0,NULL,0,NULL,NULL,NULL,0,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea3902063d93045ec586a626','echo','canceled',0,0,'mail',0,0,0,0,1,1,0,NULL,NULL,1.79874135506614232063e+09,4636981355.06593,NULL,1.79874135506777620316e+09,4.63698135506777572632e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"canceled","message":"The task was canceled.","detail":null}',NULL,'{"value":2}',0,NULL,0,NULL,NULL,NULL,0,0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea3e02f2430d914ea89d61b3','echo','scheduled',0,3,'mail',0,0,0,0,0,1,0,NULL,NULL,1.79874135507091784477e+09,4.63698135507054805756e+09,NULL,NULL,NULL,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"value":3}',0,NULL,0,NULL,NULL,NULL,0,0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea5800c4d589fb55c395a9af','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,'e0e699bd7df8',NULL,1.79874135509768533707e+09,1.79874135509768533707e+09,1.79874135509768533707e+09,1.79874135510780644417e+09,4.63698135510780620575e+09,NULL,2838240000.0,NULL,NULL,NULL,'yearly','2026-12-31T18:22:35.097685+00:00 UTC',NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'4','{"value":4}',0,NULL,0,NULL,NULL,NULL,0,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea690091a91d5d536481f340','echo','failed',0,0,'mail',1,0,0,0,0,1,0,'e0e699bd7df8',NULL,1.79874135511444067955e+09,1.79874135511444067955e+09,1.79874135511444067955e+09,1.79874135511738681793e+09,4.63698135511738681793e+09,NULL,2838240000.0,NULL,NULL,NULL,'nightly','2026-12-31T18:22:35.114441+00:00 Europe/Prague',NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 40, in run\n    exit = await calls.with_dependencies(execution, host.app, body)\n           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 65, in with_dependencies\n    return await run({})\n           ^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 38, in awaited\n    value = await callables.finished(value)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/plumbing/callables.py\", line 102, in finished\n    awaited, value = value, await value\n                            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL,'{"value":0}',0,NULL,0,NULL,NULL,NULL,0,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea7303d2dcba1be2fc6dfdbd','long','running',0,0,'default',1,0,0,0,0,1,0,'e0e699bd7df8',NULL,1.79874135512652230263e+09,1.79874135512652230263e+09,1.79874135512652230263e+09,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":1}',0,'02e59e98a7a16ccc058e659d72108d74',0,NULL,NULL,NULL,0,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea7a020e0f5cb832a31c7646','parent','running',0,0,'default',1,0,0,0,0,1,0,'e0e699bd7df8','succeeded',1.79874135513198328018e+09,1.79874135513198328018e+09,1.79874135513198328018e+09,NULL,NULL,NULL,2838240000.0,'u1',NULL,NULL,NULL,NULL,NULL,2,1,0,0,NULL,NULL,NULL,NULL,NULL,'"all done"','{}',0,NULL,0,NULL,NULL,NULL,0,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea7d030104827efeab3223c5','echo','succeeded',0,0,'mail',1,0,0,0,0,1,1,'e0e699bd7df8',NULL,1798741355.13378,1798741355.13378,1798741355.13378,1.7987413551358692646e+09,NULL,NULL,2838240000.0,'u1',NULL,NULL,NULL,NULL,'01a2cd56ea7a020e0f5cb832a31c7646',0,0,0,0,NULL,NULL,NULL,NULL,NULL,'1','{"value":1}',0,NULL,0,NULL,NULL,NULL,0,1);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea7f0035e42da06ffc56fa96','long','queued',1,0,'default',0,0,0,0,0,1,1,NULL,NULL,1.79874135513893222809e+09,1.79874135513893222809e+09,NULL,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,'01a2cd56ea7a020e0f5cb832a31c7646',0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":3}',0,'962c576fca1c9abee62710799db447d1',0,NULL,NULL,NULL,0,0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd56ea85017f2eb25b57dcf2d1a0','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,'e0e699bd7df8',NULL,1.79874135514217233658e+09,1.79874135514217233658e+09,1.79874135514217233658e+09,1.79874135514394497871e+09,4.6369813551439447403e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'5','{"value":5}',0,NULL,0,NULL,NULL,NULL,0,1);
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
INSERT INTO "longtasks_workers" VALUES('e0e699bd7df8','example',4244,32,'["default","mail"]',1.79874135502241563797e+09,1.79874135502624225616e+09,1.79874135602624225616e+09,0);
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
CREATE INDEX longtasks_awaited_needs ON longtasks_awaited (needs);
CREATE INDEX longtasks_tasks_limited ON longtasks_tasks (limit_key, priority DESC, id) WHERE blocked = 1;
CREATE INDEX longtasks_tasks_waking ON longtasks_tasks (wake_at) WHERE wake_at IS NOT NULL;
COMMIT;
