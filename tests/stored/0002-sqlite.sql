BEGIN TRANSACTION;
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
INSERT INTO "longtasks_attempts" VALUES('01a2cd25762e0292e546ace79ad439bc',1,'1c941e1db528',1.7987381140945494175e+09,1.79873811409614539146e+09,'failed','{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 82, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 113, in _call\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL);
INSERT INTO "longtasks_attempts" VALUES('01a2cd2576510108f030b591f6f863b8',1,'1c941e1db528',1.79873811412981963158e+09,1.79873811413241219521e+09,'failed','{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 82, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 113, in _call\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL);
INSERT INTO "longtasks_attempts" VALUES('01a2cd25765a0090eaaaa1023cc97dfc',1,'1c941e1db528',1.79873811413989067078e+09,NULL,'running',NULL,'["A line"]');
INSERT INTO "longtasks_attempts" VALUES('01a2cd25765e002ba5ecf2a861101862',1,'1c941e1db528',1.79873811414290118217e+09,1.79873811414824509621e+09,'succeeded',NULL,NULL);
CREATE TABLE longtasks_checkpoints (
	task_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (task_id)
);
INSERT INTO "longtasks_checkpoints" VALUES('01a2cd25765a0090eaaaa1023cc97dfc','{"page":7}');
CREATE TABLE longtasks_chunks (
	file_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (file_id, number)
);
INSERT INTO "longtasks_chunks" VALUES('569f0308df7387b7c4b607a0f978962e',0,X'C5BE6C75C5A56F75C48D6BC3BD');
INSERT INTO "longtasks_chunks" VALUES('b6cbe63a6d429ac80105b1835b8a8a5f',0,X'C5BD4C55C5A44F55C48C4BC39D');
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
INSERT INTO "longtasks_due_jobs" VALUES('yearly',1.79873811412049198151e+09,'succeeded',0,0,1,1,NULL,'01a2cd257647024ec1d6ad7963acfce2',NULL);
INSERT INTO "longtasks_due_jobs" VALUES('nightly',1798738114.12982,'failed',0,0,1,1,NULL,'01a2cd2576510108f030b591f6f863b8',NULL);
CREATE TABLE longtasks_files (
	id TEXT NOT NULL, 
	task_id TEXT, 
	touched_at DOUBLE NOT NULL, 
	size BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "longtasks_files" VALUES('569f0308df7387b7c4b607a0f978962e','01a2cd25761e011baf488a36efb4924d',1.79873811408107066154e+09,13,'tiše.txt','text/plain');
INSERT INTO "longtasks_files" VALUES('b6cbe63a6d429ac80105b1835b8a8a5f','01a2cd25761e011baf488a36efb4924d',1.79873811408597803116e+09,13,'hlasitě.txt','text/plain');
CREATE TABLE longtasks_gates (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "longtasks_gates" VALUES('secret','0000000000000000000000000000000000000000000000000000000000000000');
INSERT INTO "longtasks_gates" VALUES('rate:@long','[[1798738114.1398907, 1]]');
INSERT INTO "longtasks_gates" VALUES('pause:idle','idle');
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
INSERT INTO "longtasks_jobs" VALUES('yearly','echo','api',NULL,1.7987381141062002182e+09,1798738114.1062,3376747714.1062,NULL,NULL,1.79873811412049245834e+09,1.79873811412304759026e+09,1.79873811412304759026e+09,0,NULL,'{"every":"P50Y1D","args":{"value":4},"name":"yearly","task":"echo"}');
INSERT INTO "longtasks_jobs" VALUES('nightly','echo','api',NULL,1.7987381141161634922e+09,1.79873811411616301537e+09,1798767000.0,'admin','Paused by an admin.',1.79873811412981963158e+09,1.79873811413241219521e+09,NULL,1,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 82, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 113, in _call\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}','{"cron":"30 2 * * *","timezone":"Europe/Prague","args":{"value":0},"name":"nightly","task":"echo"}');
CREATE TABLE longtasks_keys (
	"key" TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "longtasks_keys" VALUES('d66c89c82ce06a3179f19f09fc18c506','01a2cd25762a02001a151632d805fc18','2789f2efcda696d3f3dbbe5d3befd885');
INSERT INTO "longtasks_keys" VALUES('02e59e98a7a16ccc058e659d72108d74','01a2cd25765a0090eaaaa1023cc97dfc','');
INSERT INTO "longtasks_keys" VALUES('962c576fca1c9abee62710799db447d1','01a2cd25766102cad2aa4309a0ae0461','');
CREATE TABLE longtasks_links (
	task_id TEXT NOT NULL, 
	needs TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	starts INTEGER NOT NULL, 
	counted_as TEXT, 
	seen BOOLEAN DEFAULT false NOT NULL, 
	PRIMARY KEY (task_id, needs)
);
INSERT INTO "longtasks_links" VALUES('01a2cd25765e002ba5ecf2a861101862','01a2cd25765f03236ad29bcf1b9a114f','5f9866bbfe69101c26cc2dd1a2164be1',1,'succeeded',0);
INSERT INTO "longtasks_links" VALUES('01a2cd25765e002ba5ecf2a861101862','01a2cd25766102cad2aa4309a0ae0461','de68751d135e053a3c425b57e8249e92',1,NULL,0);
CREATE TABLE longtasks_outputs (
	task_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (task_id, number)
);
INSERT INTO "longtasks_outputs" VALUES('01a2cd25765a0090eaaaa1023cc97dfc',1,1,'"A piece"');
CREATE TABLE longtasks_reports (
	task_id TEXT NOT NULL, 
	outputs INTEGER, 
	progress TEXT, 
	PRIMARY KEY (task_id)
);
INSERT INTO "longtasks_reports" VALUES('01a2cd25765a0090eaaaa1023cc97dfc',1,'{"done":1,"total":2,"percent":50.0,"message":"Halfway"}');
CREATE TABLE longtasks_samples (
	minute INTEGER NOT NULL, 
	succeeded BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	PRIMARY KEY (minute)
);
INSERT INTO "longtasks_samples" VALUES(29978968,0,0);
CREATE TABLE longtasks_sessions (
	id TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE longtasks_strays (
	task_id TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	worker TEXT NOT NULL, 
	name TEXT NOT NULL, 
	lane TEXT, 
	job TEXT, 
	serial BOOLEAN NOT NULL, 
	PRIMARY KEY (task_id, attempt)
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
	hold INTEGER NOT NULL, 
	priority INTEGER NOT NULL, 
	queue TEXT NOT NULL, 
	attempts INTEGER DEFAULT '0' NOT NULL, 
	failures INTEGER DEFAULT '0' NOT NULL, 
	crashes INTEGER DEFAULT '0' NOT NULL, 
	interruptions INTEGER DEFAULT '0' NOT NULL, 
	cancel_requested BOOLEAN DEFAULT false NOT NULL, 
	resumes BOOLEAN NOT NULL, 
	is_unique BOOLEAN NOT NULL, 
	linked BOOLEAN DEFAULT false NOT NULL, 
	worker TEXT, 
	verdict TEXT, 
	created_at DOUBLE NOT NULL, 
	run_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	finished_at DOUBLE, 
	expires_at DOUBLE, 
	refused_since DOUBLE, 
	retention DOUBLE NOT NULL, 
	owner TEXT, 
	title TEXT, 
	lane TEXT, 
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
	args TEXT NOT NULL, shared BOOLEAN DEFAULT false NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "longtasks_tasks" VALUES('01a2cd25761e011baf488a36efb4924d','shout','succeeded',0,0,'default',1,0,0,0,0,1,0,0,'1c941e1db528',NULL,1.79873811408227872849e+09,1.79873811408227872849e+09,1.79873811408227872849e+09,1.79873811408719444275e+09,4.63697811408719444275e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'{"name":"hlasitě.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cd25761e011baf488a36efb4924d/files/b6cbe63a6d429ac80105b1835b8a8a5f"}','{"source":{"name":"tiše.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cd25761e011baf488a36efb4924d/files/569f0308df7387b7c4b607a0f978962e"}}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd25762a02001a151632d805fc18','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,0,'1c941e1db528',NULL,1.79873811409117174149e+09,1.79873811409117174149e+09,1.79873811409117174149e+09,1.79873811409260702133e+09,4.63697811409260749817e+09,NULL,2838240000.0,NULL,'Keyed',NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'{"nul":"\u0000"}','{"value":{"nul":"\u0000"}}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd25762e0292e546ace79ad439bc','echo','failed',0,0,'mail',1,0,0,0,0,1,0,0,'1c941e1db528',NULL,1.7987381140945494175e+09,1.7987381140945494175e+09,1.7987381140945494175e+09,1.79873811409614539146e+09,4.63697811409614562988e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 82, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 113, in _call\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL,'{"value":0}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd257636011d11d48ae1156f4aa7','echo','canceled',0,0,'mail',0,0,0,0,1,1,0,0,NULL,NULL,1798738114.10268,4.63697811410250759125e+09,NULL,1.79873811410361528397e+09,4.63697811410361480713e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"canceled","message":"The task was canceled.","detail":null}',NULL,'{"value":2}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd257638011bebbdae9acfc6bb37','echo','scheduled',0,3,'mail',0,0,0,0,0,1,0,0,NULL,NULL,1.79873811410491037369e+09,4636978114.10474,NULL,NULL,NULL,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"value":3}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd257647024ec1d6ad7963acfce2','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,0,'1c941e1db528',NULL,1.79873811412049245834e+09,1.79873811412049245834e+09,1.79873811412049245834e+09,1.79873811412304759026e+09,4.63697811412304782867e+09,NULL,2838240000.0,NULL,NULL,NULL,'yearly','2026-12-31T17:28:34.120492+00:00 UTC',NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'4','{"value":4}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd2576510108f030b591f6f863b8','echo','failed',0,0,'mail',1,0,0,0,0,1,0,0,'1c941e1db528',NULL,1.79873811412981963158e+09,1.79873811412981963158e+09,1.79873811412981963158e+09,1.79873811413241219521e+09,4.63697811413241195679e+09,NULL,2838240000.0,NULL,NULL,NULL,'nightly','2026-12-31T17:28:34.129820+00:00 Europe/Prague',NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 82, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 113, in _call\n    value = await value\n            ^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL,'{"value":0}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd25765a0090eaaaa1023cc97dfc','long','running',0,0,'default',1,0,0,0,0,1,1,0,'1c941e1db528',NULL,1.79873811413989067078e+09,1.79873811413989067078e+09,1.79873811413989067078e+09,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":1}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd25765e002ba5ecf2a861101862','parent','running',0,0,'default',1,0,0,0,0,1,0,0,'1c941e1db528','succeeded',1.79873811414290118217e+09,1.79873811414290118217e+09,1.79873811414290118217e+09,NULL,NULL,NULL,2838240000.0,'u1',NULL,NULL,NULL,NULL,NULL,2,1,0,0,NULL,NULL,NULL,NULL,NULL,'"all done"','{}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd25765f03236ad29bcf1b9a114f','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,1,'1c941e1db528',NULL,1.79873811414405941963e+09,1.79873811414405941963e+09,1.79873811414405941963e+09,1.79873811414561724663e+09,NULL,NULL,2838240000.0,'u1',NULL,NULL,NULL,NULL,'01a2cd25765e002ba5ecf2a861101862',0,0,0,0,NULL,NULL,NULL,NULL,NULL,'1','{"value":1}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd25766102cad2aa4309a0ae0461','long','queued',1,0,'default',0,0,0,0,0,1,1,1,NULL,NULL,1.79873811414561724663e+09,1.79873811414561724663e+09,NULL,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,'01a2cd25765e002ba5ecf2a861101862',0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":3}',0);
INSERT INTO "longtasks_tasks" VALUES('01a2cd25766503175cfe8746e5736f86','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,0,'1c941e1db528',NULL,1.79873811415002322197e+09,1.79873811415002322197e+09,1.79873811415002322197e+09,1.79873811415098762512e+09,4.63697811415098762512e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'5','{"value":5}',0);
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
INSERT INTO "longtasks_workers" VALUES('1c941e1db528','example',31068,32,'["default","mail"]',1.79873811407315397263e+09,1.79873811407630610466e+09,1.79873811507630610466e+09,0);
CREATE INDEX longtasks_tasks_expiry ON longtasks_tasks (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX longtasks_tasks_job ON longtasks_tasks (job, id) WHERE job IS NOT NULL;
CREATE INDEX longtasks_tasks_listed ON longtasks_tasks (name, status, id) WHERE name <> '';
CREATE INDEX longtasks_tasks_owner ON longtasks_tasks (owner, id) WHERE owner IS NOT NULL;
CREATE INDEX longtasks_tasks_parent ON longtasks_tasks (parent, id) WHERE parent IS NOT NULL;
CREATE INDEX longtasks_tasks_parked ON longtasks_tasks (lane, priority DESC, id) WHERE hold = 1;
CREATE INDEX longtasks_tasks_pending ON longtasks_tasks (owner, name) WHERE owner IS NOT NULL AND finished_at IS NULL;
CREATE INDEX longtasks_tasks_queued ON longtasks_tasks (name, hold, priority DESC, id) WHERE status = 'queued';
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
COMMIT;
