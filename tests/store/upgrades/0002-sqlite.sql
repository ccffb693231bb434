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
INSERT INTO "longtasks_attempts" VALUES('01a2d320d3710395a2cb79e1ffca277f',1,'0fce885de2d3',1.79883847358593797684e+09,1.79883847358817410469e+09,'failed','{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 55, in _run\n    exit = await body(execution, {})\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 53, in awaited\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL);
INSERT INTO "longtasks_attempts" VALUES('01a2d320d3a50113f4640aa0f8a17220',1,'0fce885de2d3',1.7988384736380815506e+09,1.79883847364091682434e+09,'failed','{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 55, in _run\n    exit = await body(execution, {})\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 53, in awaited\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL);
INSERT INTO "longtasks_attempts" VALUES('01a2d320d3af029b8468cc664bb9114b',1,'0fce885de2d3',1.79883847364944696426e+09,NULL,'running',NULL,'["A line"]');
INSERT INTO "longtasks_attempts" VALUES('01a2d320d3b6001d62239ebe8cc49966',1,'0fce885de2d3',1.79883847365524625778e+09,1.79883847366414022446e+09,'succeeded',NULL,NULL);
CREATE TABLE longtasks_awaited (
	task_id TEXT NOT NULL, 
	step INTEGER NOT NULL, 
	needs TEXT NOT NULL, 
	PRIMARY KEY (task_id, step, needs)
);
INSERT INTO "longtasks_awaited" VALUES('01a2d320d3c201cd46f0637f52ad8bb7',3,'01a2d320d3c9026f8c6d5265a660573f');
INSERT INTO "longtasks_awaited" VALUES('01a2d320d438026090c835aace52d767',3,'01a2d320d3c9026f8c6d5265a660573f');
CREATE TABLE longtasks_checkpoints (
	task_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (task_id)
);
INSERT INTO "longtasks_checkpoints" VALUES('01a2d320d3af029b8468cc664bb9114b','{"page":7}');
CREATE TABLE longtasks_chunks (
	file_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (file_id, number)
);
INSERT INTO "longtasks_chunks" VALUES('ddafbbd2e6db5a7c94944ba9cd4d2b62',0,X'C5BE6C75C5A56F75C48D6BC3BD');
INSERT INTO "longtasks_chunks" VALUES('5a42a8a5a17df982f9b38dd989ec0e00',0,X'C5BD4C55C5A44F55C48C4BC39D');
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
INSERT INTO "longtasks_counts" VALUES('long','queued',0,2,3);
INSERT INTO "longtasks_counts" VALUES('long','running',0,1,1);
INSERT INTO "longtasks_counts" VALUES('parent','queued',0,0,1);
INSERT INTO "longtasks_counts" VALUES('parent','running',0,1,1);
INSERT INTO "longtasks_counts" VALUES('order','queued',0,0,2);
INSERT INTO "longtasks_counts" VALUES('order','running',0,0,2);
INSERT INTO "longtasks_counts" VALUES('order','waiting',0,2,2);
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
INSERT INTO "longtasks_due_jobs" VALUES('yearly',1.79883847362165808678e+09,'succeeded',0,0,1,1,NULL,'01a2d320d39403058ecf061cc5c554dc',NULL);
INSERT INTO "longtasks_due_jobs" VALUES('nightly',1.79883847363808202744e+09,'failed',0,0,1,1,NULL,'01a2d320d3a50113f4640aa0f8a17220',NULL);
CREATE TABLE longtasks_errors (
	name TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	code TEXT NOT NULL, 
	message TEXT NOT NULL, 
	count BIGINT NOT NULL, 
	first_at DOUBLE NOT NULL, 
	last_at DOUBLE NOT NULL, 
	task_id TEXT NOT NULL, 
	PRIMARY KEY (name, cause)
);
CREATE TABLE longtasks_files (
	id TEXT NOT NULL, 
	task_id TEXT, 
	touched_at DOUBLE NOT NULL, 
	size BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "longtasks_files" VALUES('ddafbbd2e6db5a7c94944ba9cd4d2b62','01a2d320d34501f5cca5a722b48f792e',1.79883847354258322716e+09,13,'tiše.txt','text/plain');
INSERT INTO "longtasks_files" VALUES('5a42a8a5a17df982f9b38dd989ec0e00','01a2d320d34501f5cca5a722b48f792e',1.79883847356870388985e+09,13,'hlasitě.txt','text/plain');
CREATE TABLE longtasks_history (
	span INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	start BIGINT NOT NULL, 
	figures TEXT NOT NULL, 
	PRIMARY KEY (span, name, start)
);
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
INSERT INTO "longtasks_jobs" VALUES('yearly','echo','api',NULL,1.79883847360099101067e+09,1.79883847360099101067e+09,3.37684807360099077225e+09,NULL,NULL,1.79883847362165784836e+09,1.79883847363145184517e+09,1.79883847363145184517e+09,0,NULL,'{"every":"P50Y1D","args":{"value":4},"name":"yearly","task":"echo"}');
INSERT INTO "longtasks_jobs" VALUES('nightly','echo','api',NULL,1.79883847361650300026e+09,1.79883847361650300026e+09,1798853400.0,'admin','Paused by an admin.',1.7988384736380815506e+09,1.79883847364091682434e+09,NULL,1,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 55, in _run\n    exit = await body(execution, {})\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 53, in awaited\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}','{"cron":"30 2 * * *","timezone":"Europe/Prague","args":{"value":0},"name":"nightly","task":"echo"}');
CREATE TABLE longtasks_keys (
	"key" TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "longtasks_keys" VALUES('d66c89c82ce06a3179f19f09fc18c506','01a2d320d36500e1864ed3c4c7b380ee','2789f2efcda696d3f3dbbe5d3befd885');
INSERT INTO "longtasks_keys" VALUES('02e59e98a7a16ccc058e659d72108d74','01a2d320d3af029b8468cc664bb9114b','');
INSERT INTO "longtasks_keys" VALUES('962c576fca1c9abee62710799db447d1','01a2d320d3ba025a6962a090dff9d317','');
INSERT INTO "longtasks_keys" VALUES('5f87f3bab06ec7cafd2af15d804d4e5e','01a2d320d3c9026f8c6d5265a660573f','21220bcd3f7c58113941ad3726dd56f8');
INSERT INTO "longtasks_keys" VALUES('ef3df62c95bc90b82c3b9a1628d585ba','01a2d320d3c9026f8c6d5265a660573f','');
INSERT INTO "longtasks_keys" VALUES('b0d49b704b6c2806a111d889e8f08069','01a2d320d3c9026f8c6d5265a660573f','21220bcd3f7c58113941ad3726dd56f8');
CREATE TABLE longtasks_links (
	task_id TEXT NOT NULL, 
	needs TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	starts INTEGER NOT NULL, 
	counted_as TEXT, 
	seen BOOLEAN DEFAULT false NOT NULL, 
	PRIMARY KEY (task_id, needs)
);
INSERT INTO "longtasks_links" VALUES('01a2d320d3b6001d62239ebe8cc49966','01a2d320d3b801d56f8fd3a1891fb4f8','5f9866bbfe69101c26cc2dd1a2164be1',1,'succeeded',0);
INSERT INTO "longtasks_links" VALUES('01a2d320d3b6001d62239ebe8cc49966','01a2d320d3ba025a6962a090dff9d317','de68751d135e053a3c425b57e8249e92',1,NULL,0);
INSERT INTO "longtasks_links" VALUES('01a2d320d3c201cd46f0637f52ad8bb7','01a2d320d3c9026f8c6d5265a660573f','',1,NULL,0);
INSERT INTO "longtasks_links" VALUES('01a2d320d438026090c835aace52d767','01a2d320d3c9026f8c6d5265a660573f','',1,NULL,0);
CREATE TABLE longtasks_notices (
	id INTEGER NOT NULL, 
	worker TEXT NOT NULL, 
	notices TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE longtasks_outputs (
	task_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (task_id, number)
);
INSERT INTO "longtasks_outputs" VALUES('01a2d320d3af029b8468cc664bb9114b',1,1,'"A piece"');
CREATE TABLE longtasks_paused_queues (
	name TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "longtasks_paused_queues" VALUES('idle');
CREATE TABLE longtasks_rate_logs (
	name TEXT NOT NULL, 
	starts TEXT NOT NULL, 
	due_at DOUBLE, 
	expires_at DOUBLE, 
	PRIMARY KEY (name)
);
INSERT INTO "longtasks_rate_logs" VALUES('rate @long','[[1798838473.649447, 1]]',NULL,NULL);
CREATE TABLE longtasks_reports (
	task_id TEXT NOT NULL, 
	outputs INTEGER, 
	progress TEXT, 
	PRIMARY KEY (task_id)
);
INSERT INTO "longtasks_reports" VALUES('01a2d320d3af029b8468cc664bb9114b',1,'{"done":1,"total":2,"percent":50.0,"message":"Halfway"}');
CREATE TABLE longtasks_result_waits (
	worker TEXT NOT NULL, 
	waits TEXT NOT NULL, 
	PRIMARY KEY (worker)
);
CREATE TABLE longtasks_samples (
	minute INTEGER NOT NULL, 
	succeeded BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	PRIMARY KEY (minute)
);
INSERT INTO "longtasks_samples" VALUES(29980641,0,0);
CREATE TABLE longtasks_served_queues (
	name TEXT NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "longtasks_served_queues" VALUES('mail',1.79883847354258322716e+09);
INSERT INTO "longtasks_served_queues" VALUES('default',1.79883847354258322716e+09);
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
	must_wake BOOLEAN NOT NULL, 
	value TEXT, 
	PRIMARY KEY (task_id, "key")
);
INSERT INTO "longtasks_signals" VALUES('01a2d320d3c201cd46f0637f52ad8bb7','01a2d320d3c502b2fbfa207a010b8127',1,'early',NULL,1.79883847366981506348e+09,8,0,'"unread"');
INSERT INTO "longtasks_signals" VALUES('01a2d320d438026090c835aace52d767','01a2d320d439031ad621c9abb27a61de',1,'early',NULL,1.7988384737860918045e+09,8,0,'"unread"');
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
INSERT INTO "longtasks_steps" VALUES('01a2d320d3c201cd46f0637f52ad8bb7','charge',0,1,'function','succeeded',1.79883847366893148422e+09,1.79883847366967201233e+09,NULL,NULL,0,NULL,'true');
INSERT INTO "longtasks_steps" VALUES('01a2d320d3c201cd46f0637f52ad8bb7','size',0,2,'question','waiting',1.79883847367342042923e+09,NULL,4.63707847367342758179e+09,NULL,0,'{"prompt":"size","schema":{"type":"integer"}}',NULL);
INSERT INTO "longtasks_steps" VALUES('01a2d320d3c201cd46f0637f52ad8bb7','part',0,3,'task','waiting',1.79883847367371416092e+09,NULL,NULL,'01a2d320d3c9026f8c6d5265a660573f',0,NULL,NULL);
INSERT INTO "longtasks_steps" VALUES('01a2d320d438026090c835aace52d767','charge',0,1,'function','succeeded',1.79883847378579211235e+09,1.79883847378629207611e+09,NULL,NULL,0,NULL,'true');
INSERT INTO "longtasks_steps" VALUES('01a2d320d438026090c835aace52d767','size',0,2,'question','waiting',1.79883847378771567345e+09,NULL,4637078473.78772,NULL,0,'{"prompt":"size","schema":{"type":"integer"}}',NULL);
INSERT INTO "longtasks_steps" VALUES('01a2d320d438026090c835aace52d767','part',0,3,'task','waiting',1.79883847378778481483e+09,NULL,NULL,'01a2d320d3c9026f8c6d5265a660573f',0,NULL,NULL);
CREATE TABLE longtasks_task_types (
	name TEXT NOT NULL, 
	signature TEXT, 
	paused BOOLEAN DEFAULT false NOT NULL, 
	changes TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "longtasks_task_types" VALUES('long','d2f66514e01eceaf51d7128aef805020',0,NULL);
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
	args TEXT NOT NULL, shared BOOLEAN DEFAULT false NOT NULL, unique_key TEXT, needs_others BOOLEAN DEFAULT false NOT NULL, follow_ups TEXT, waits TEXT, wake_at DOUBLE, wake_requested BOOLEAN DEFAULT false NOT NULL, party TEXT DEFAULT '' NOT NULL, from_client BOOLEAN DEFAULT false NOT NULL, line TEXT, order_at DOUBLE, blocked_by TEXT, blocked_at DOUBLE, stale_at DOUBLE, strikes INTEGER DEFAULT '0' NOT NULL, crashed_after TEXT, claims INTEGER DEFAULT '0' NOT NULL
        CONSTRAINT longtasks_tasks_state CHECK (CASE status
    WHEN 'queued' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked BETWEEN 0 AND 3
    WHEN 'scheduled' THEN finished_at IS NULL AND NOT cancel_requested
        AND blocked = 0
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
INSERT INTO "longtasks_tasks" VALUES('01a2d320d34501f5cca5a722b48f792e','shout','succeeded',0,0,'default',1,0,0,0,0,1,0,'0fce885de2d3',NULL,1.79883847355705451965e+09,1.79883847355705451965e+09,1.79883847355705451965e+09,1.79883847357028269768e+09,4.6370784735702829361e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'{"name":"hlasitě.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2d320d34501f5cca5a722b48f792e/files/5a42a8a5a17df982f9b38dd989ec0e00"}','{"source":{"name":"tiše.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2d320d34501f5cca5a722b48f792e/files/ddafbbd2e6db5a7c94944ba9cd4d2b62"}}',0,NULL,0,NULL,NULL,NULL,0,'',0,NULL,NULL,NULL,NULL,NULL,0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d36500e1864ed3c4c7b380ee','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,'0fce885de2d3',NULL,1.79883847357340478897e+09,1.79883847357340478897e+09,1.79883847357340478897e+09,1.79883847358301258087e+09,4.63707847358301258087e+09,NULL,2838240000.0,NULL,'Keyed',NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'{"nul":"\u0000"}','{"value":{"nul":"\u0000"}}',0,NULL,0,NULL,NULL,NULL,0,'',0,NULL,NULL,NULL,NULL,NULL,0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d3710395a2cb79e1ffca277f','echo','failed',0,0,'mail',1,0,0,0,0,1,0,'0fce885de2d3',NULL,1.79883847358593797684e+09,1.79883847358593797684e+09,1.79883847358593797684e+09,1.79883847358817410469e+09,4.63707847358817386627e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 55, in _run\n    exit = await body(execution, {})\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 53, in awaited\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL,'{"value":0}',0,NULL,0,NULL,NULL,NULL,0,'',0,NULL,NULL,NULL,NULL,NULL,0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d37a028a2ee1d473d7cac148','echo','canceled',0,0,'mail',0,0,0,0,1,1,0,NULL,NULL,1.79883847359495186806e+09,4.63707847359478473663e+09,NULL,1.79883847359627318382e+09,4.63707847359627342224e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"canceled","message":"The task was canceled.","detail":null}',NULL,'{"value":2}',0,NULL,0,NULL,NULL,NULL,0,'',0,NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d37e0127154373fb52dc482c','echo','scheduled',0,3,'mail',0,0,0,0,0,1,0,NULL,NULL,1.79883847359881329536e+09,4.63707847359845638275e+09,NULL,NULL,NULL,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"value":3}',0,NULL,0,NULL,NULL,NULL,0,'',0,NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d39403058ecf061cc5c554dc','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,'0fce885de2d3',NULL,1.79883847362165784836e+09,1.79883847362165784836e+09,1.79883847362165784836e+09,1.79883847363145184517e+09,4.63707847363145160675e+09,NULL,2838240000.0,NULL,NULL,NULL,'yearly','2027-01-01T21:21:13.621658+00:00 UTC',NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'4','{"value":4}',0,NULL,0,NULL,NULL,NULL,0,'job yearly',0,NULL,NULL,NULL,NULL,NULL,0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d3a50113f4640aa0f8a17220','echo','failed',0,0,'mail',1,0,0,0,0,1,0,'0fce885de2d3',NULL,1.7988384736380815506e+09,1.7988384736380815506e+09,1.7988384736380815506e+09,1.79883847364091682434e+09,4.63707847364091682434e+09,NULL,2838240000.0,NULL,NULL,NULL,'nightly','2027-01-01T21:21:13.638082+00:00 Europe/Prague',NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/executors/loop.py\", line 55, in _run\n    exit = await body(execution, {})\n           ^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/executors/calls.py\", line 53, in awaited\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/store/upgrades/application.py\", line 26, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL,'{"value":0}',0,NULL,0,NULL,NULL,NULL,0,'job nightly',0,NULL,NULL,NULL,NULL,NULL,0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d3af029b8468cc664bb9114b','long','running',0,0,'default',1,0,0,0,0,1,0,'0fce885de2d3',NULL,1.79883847364944696426e+09,1.79883847364944696426e+09,1.79883847364944696426e+09,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":1}',0,'02e59e98a7a16ccc058e659d72108d74',0,NULL,NULL,NULL,0,'owner u1',0,'line:247cbc935da0a8de2703ad7d538ddc60',NULL,'line:247cbc935da0a8de2703ad7d538ddc60',NULL,NULL,0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d3b6001d62239ebe8cc49966','parent','running',0,0,'default',1,0,0,0,0,1,0,'0fce885de2d3','succeeded',1.79883847365524625778e+09,1.79883847365524625778e+09,1.79883847365524625778e+09,NULL,NULL,NULL,2838240000.0,'u1',NULL,NULL,NULL,NULL,NULL,2,1,0,0,NULL,NULL,NULL,NULL,NULL,'"all done"','{}',0,NULL,0,NULL,NULL,NULL,0,'owner u1',0,NULL,NULL,NULL,NULL,NULL,0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d3b801d56f8fd3a1891fb4f8','echo','succeeded',0,0,'mail',1,0,0,0,0,1,1,'0fce885de2d3',NULL,1.79883847365675926208e+09,1.79883847365675926208e+09,1.79883847365675926208e+09,1.79883847365900611877e+09,NULL,NULL,2838240000.0,'u1',NULL,NULL,NULL,NULL,'01a2d320d3b6001d62239ebe8cc49966',0,0,0,0,NULL,NULL,NULL,NULL,NULL,'1','{"value":1}',0,NULL,0,NULL,NULL,NULL,0,'owner u1',0,NULL,NULL,NULL,NULL,NULL,0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d3ba025a6962a090dff9d317','long','queued',1,0,'default',0,0,0,0,0,1,1,NULL,NULL,1.79883847365900611877e+09,1.79883847365900611877e+09,NULL,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,'01a2d320d3b6001d62239ebe8cc49966',0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":3}',0,'962c576fca1c9abee62710799db447d1',0,NULL,NULL,NULL,0,'owner u1',0,'line:247cbc935da0a8de2703ad7d538ddc60',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',1.79883847365900611877e+09,NULL,0,NULL,0);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d3c201cd46f0637f52ad8bb7','order','waiting',0,0,'default',1,0,0,0,0,1,0,'0fce885de2d3',NULL,1.798838473666482687e+09,1.798838473666482687e+09,1.798838473666482687e+09,NULL,NULL,NULL,2838240000.0,'u1','To finish',NULL,NULL,NULL,NULL,1,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{}',0,NULL,1,'{"canceled":{"name":"undo","queue":"default","retention":2838240000.0,"run_at":0.0,"priority":0,"resumes":true,"owner":"u1","blocked":0,"from_client":false,"parent_claim":0,"parameter":"task"}}','[{"kind":"question","name":"size","until":"2116-12-10T21:21:13.673428Z","prompt":"size","schema":{"type":"integer"}},{"kind":"tasks","name":"part","until":null,"prompt":null,"schema":null}]',4.63707847367342758179e+09,0,'owner u1',0,NULL,NULL,NULL,NULL,NULL,0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d3c9026f8c6d5265a660573f','long','queued',1,0,'default',0,0,0,0,0,1,1,NULL,NULL,1.79883847367409467697e+09,1.79883847367409467697e+09,NULL,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,'01a2d320d3c201cd46f0637f52ad8bb7',0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":4}',0,'ef3df62c95bc90b82c3b9a1628d585ba',0,NULL,NULL,NULL,0,'owner u1',0,'line:247cbc935da0a8de2703ad7d538ddc60',NULL,'line:247cbc935da0a8de2703ad7d538ddc60',NULL,NULL,0,NULL,0);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d438026090c835aace52d767','order','waiting',0,0,'default',1,0,0,0,0,1,0,'0fce885de2d3',NULL,1.79883847378439545631e+09,1.79883847378439545631e+09,1.79883847378439545631e+09,NULL,NULL,NULL,2838240000.0,'u1','To cancel',NULL,NULL,NULL,NULL,1,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{}',0,NULL,1,'{"canceled":{"name":"undo","queue":"default","retention":2838240000.0,"run_at":0.0,"priority":0,"resumes":true,"owner":"u1","blocked":0,"from_client":false,"parent_claim":0,"parameter":"task"}}','[{"kind":"question","name":"size","until":"2116-12-10T21:21:13.787720Z","prompt":"size","schema":{"type":"integer"}},{"kind":"tasks","name":"part","until":null,"prompt":null,"schema":null}]',4637078473.78772,0,'owner u1',0,NULL,NULL,NULL,NULL,NULL,0,NULL,1);
INSERT INTO "longtasks_tasks" VALUES('01a2d320d4a80195fa6afc3b4bbdc541','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,'0fce885de2d3',NULL,1.79883847389623451233e+09,1.79883847389623451233e+09,1.79883847389623451233e+09,1.798838473897397995e+09,4.637078473897397995e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'5','{"value":5}',0,NULL,0,NULL,NULL,NULL,0,'',0,NULL,NULL,NULL,NULL,NULL,0,NULL,1);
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
INSERT INTO "longtasks_workers" VALUES('0fce885de2d3','example',4412,32,'["default","mail"]',1.79883847353522801399e+09,1.79883847381203460693e+09,1.79883848489623451233e+09,0);
CREATE INDEX longtasks_tasks_expiry ON longtasks_tasks (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX longtasks_tasks_job ON longtasks_tasks (job, id) WHERE job IS NOT NULL;
CREATE INDEX longtasks_tasks_listed ON longtasks_tasks (name, status, id) WHERE name <> '';
CREATE INDEX longtasks_tasks_owner ON longtasks_tasks (owner, id) WHERE owner IS NOT NULL;
CREATE INDEX longtasks_tasks_parent ON longtasks_tasks (parent, id) WHERE parent IS NOT NULL;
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
CREATE INDEX longtasks_rate_logs_due ON longtasks_rate_logs (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX longtasks_links_needs ON longtasks_links (needs);
CREATE INDEX longtasks_awaited_needs ON longtasks_awaited (needs);
CREATE INDEX longtasks_signals_waking ON longtasks_signals (sent_at) WHERE must_wake;
CREATE INDEX longtasks_tasks_waking ON longtasks_tasks (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX longtasks_tasks_queued ON longtasks_tasks (name, blocked, priority DESC, party DESC, run_at, id) WHERE status = 'queued';
CREATE INDEX longtasks_tasks_blocked ON longtasks_tasks (blocked_by, priority DESC, blocked_at, id) WHERE blocked = 1;
CREATE INDEX longtasks_tasks_line ON longtasks_tasks (line, priority DESC, run_at, id) WHERE line IS NOT NULL AND order_at IS NULL AND status = 'queued';
CREATE INDEX longtasks_tasks_order ON longtasks_tasks (line, order_at, id) WHERE order_at IS NOT NULL AND finished_at IS NULL;
CREATE INDEX longtasks_tasks_stale ON longtasks_tasks (stale_at) WHERE stale_at IS NOT NULL;
CREATE INDEX longtasks_tasks_pending ON longtasks_tasks (name, party) WHERE from_client AND finished_at IS NULL;
COMMIT;
