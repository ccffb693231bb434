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
INSERT INTO "longtasks_attempts" VALUES('01a2cc177eee00b12329d9cb6b58df87',1,'dc0415be308b',1.79872042161477971077e+09,1.79872042161707091331e+09,'failed','{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 84, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 101, in _call\n    value = await self.definition.function(**values, **injected)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL);
INSERT INTO "longtasks_attempts" VALUES('01a2cc177f1d01b8207eeb0c38e42c55',1,'dc0415be308b',1.79872042166116976738e+09,1.79872042166375613213e+09,'failed','{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 84, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 101, in _call\n    value = await self.definition.function(**values, **injected)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL);
INSERT INTO "longtasks_attempts" VALUES('01a2cc177f25038c597823fc47994749',1,'dc0415be308b',1.79872042166982865334e+09,NULL,'running',NULL,'["A line"]');
INSERT INTO "longtasks_attempts" VALUES('01a2cc177f28020605aa1fd43f97c1b4',1,'dc0415be308b',1.79872042167342305183e+09,1.79872042167860507965e+09,'succeeded',NULL,NULL);
CREATE TABLE longtasks_checkpoints (
	task_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (task_id)
);
INSERT INTO "longtasks_checkpoints" VALUES('01a2cc177f25038c597823fc47994749','{"page":7}');
CREATE TABLE longtasks_chunks (
	file_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (file_id, number)
);
INSERT INTO "longtasks_chunks" VALUES('de774fd3a9c41dc0b2d742c29be2a254',0,X'C5BE6C75C5A56F75C48D6BC3BD');
INSERT INTO "longtasks_chunks" VALUES('6888cc690412011551ccf91001dc5e6e',0,X'C5BD4C55C5A44F55C48C4BC39D');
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
INSERT INTO "longtasks_due_jobs" VALUES('yearly',1.79872042165204405785e+09,'succeeded',0,0,1,1,NULL,'01a2cc177f13013cfdcd7749a565a7cf',NULL);
INSERT INTO "longtasks_due_jobs" VALUES('nightly',1798720421.66117,'failed',0,0,1,1,NULL,'01a2cc177f1d01b8207eeb0c38e42c55',NULL);
CREATE TABLE longtasks_files (
	id TEXT NOT NULL, 
	task_id TEXT, 
	touched_at DOUBLE NOT NULL, 
	size BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	media_type TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "longtasks_files" VALUES('de774fd3a9c41dc0b2d742c29be2a254','01a2cc177ede009a1e7f049e370f0841',1.79872042160129475594e+09,13,'tiše.txt','text/plain');
INSERT INTO "longtasks_files" VALUES('6888cc690412011551ccf91001dc5e6e','01a2cc177ede009a1e7f049e370f0841',1.79872042160616207123e+09,13,'hlasitě.txt','text/plain');
CREATE TABLE longtasks_gates (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "longtasks_gates" VALUES('secret','0000000000000000000000000000000000000000000000000000000000000000');
INSERT INTO "longtasks_gates" VALUES('rate:@long','[[1798720421.6698287, 1]]');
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
INSERT INTO "longtasks_jobs" VALUES('yearly','echo','api',NULL,1.79872042162756967545e+09,1798720421.62757,3376730021.62757,NULL,NULL,1.79872042165204358101e+09,1.79872042165485906601e+09,1.79872042165485906601e+09,0,NULL,'{"every":"P50Y1D","args":{"value":4},"name":"yearly","task":"echo"}');
INSERT INTO "longtasks_jobs" VALUES('nightly','echo','api',NULL,1.79872042164468097687e+09,1.79872042164468097687e+09,1798767000.0,'admin','Paused by an admin.',1.79872042166116976738e+09,1.79872042166375613213e+09,NULL,1,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 84, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 101, in _call\n    value = await self.definition.function(**values, **injected)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}','{"cron":"30 2 * * *","timezone":"Europe/Prague","args":{"value":0},"name":"nightly","task":"echo"}');
CREATE TABLE longtasks_keys (
	"key" TEXT NOT NULL, 
	task_id TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	PRIMARY KEY ("key")
);
INSERT INTO "longtasks_keys" VALUES('d66c89c82ce06a3179f19f09fc18c506','01a2cc177eea02f3d3d000defb67dffd','2789f2efcda696d3f3dbbe5d3befd885');
INSERT INTO "longtasks_keys" VALUES('02e59e98a7a16ccc058e659d72108d74','01a2cc177f25038c597823fc47994749','');
INSERT INTO "longtasks_keys" VALUES('d73ac113de152b8e880065900ff7caf5','01a2cc177f2a037a2c9be8607d95708f','5f9866bbfe69101c26cc2dd1a2164be1');
INSERT INTO "longtasks_keys" VALUES('2f4034cc2c9b7c2921396bfa962aa522','01a2cc177f2c0337546bff554480907e','de68751d135e053a3c425b57e8249e92');
INSERT INTO "longtasks_keys" VALUES('962c576fca1c9abee62710799db447d1','01a2cc177f2c0337546bff554480907e','');
CREATE TABLE longtasks_outputs (
	task_id TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	attempt INTEGER NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (task_id, number)
);
INSERT INTO "longtasks_outputs" VALUES('01a2cc177f25038c597823fc47994749',1,1,'"A piece"');
CREATE TABLE longtasks_reports (
	task_id TEXT NOT NULL, 
	outputs INTEGER, 
	progress TEXT, 
	PRIMARY KEY (task_id)
);
INSERT INTO "longtasks_reports" VALUES('01a2cc177f25038c597823fc47994749',1,'{"done":1,"total":2,"percent":50.0,"message":"Halfway"}');
CREATE TABLE longtasks_samples (
	minute INTEGER NOT NULL, 
	succeeded BIGINT NOT NULL, 
	failed BIGINT NOT NULL, 
	PRIMARY KEY (minute)
);
INSERT INTO "longtasks_samples" VALUES(29978673,0,0);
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
	seen BOOLEAN DEFAULT false NOT NULL, 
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
	args TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "longtasks_tasks" VALUES('01a2cc177ede009a1e7f049e370f0841','shout','succeeded',0,0,'default',1,0,0,0,0,1,0,0,'dc0415be308b',NULL,1.79872042160229301453e+09,1.79872042160229301453e+09,1.79872042160229301453e+09,1.79872042160687732697e+09,4.63696042160687732697e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'{"name":"hlasitě.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cc177ede009a1e7f049e370f0841/files/6888cc690412011551ccf91001dc5e6e"}','{"source":{"name":"tiše.txt","size":13,"media_type":"text/plain","url":"/tasks/01a2cc177ede009a1e7f049e370f0841/files/de774fd3a9c41dc0b2d742c29be2a254"}}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177eea02f3d3d000defb67dffd','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,0,'dc0415be308b',NULL,1.79872042161082386971e+09,1.79872042161082386971e+09,1.79872042161082386971e+09,1.79872042161253857613e+09,4.63696042161253833771e+09,NULL,2838240000.0,NULL,'Keyed',NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'{"nul":"\u0000"}','{"value":{"nul":"\u0000"}}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177eee00b12329d9cb6b58df87','echo','failed',0,0,'mail',1,0,0,0,0,1,0,0,'dc0415be308b',NULL,1.79872042161477971077e+09,1.79872042161477971077e+09,1.79872042161477971077e+09,1.79872042161707091331e+09,4.63696042161707115173e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 84, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 101, in _call\n    value = await self.definition.function(**values, **injected)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL,'{"value":0}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177ef70366cf2620ba3bb2d797','echo','canceled',0,0,'mail',0,0,0,0,1,1,0,0,NULL,NULL,1.79872042162377691269e+09,4.63696042162358093262e+09,NULL,1.79872042162492775917e+09,4.63696042162492752075e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"canceled","message":"The task was canceled.","detail":null}',NULL,'{"value":2}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177efa00b0130a4e3799761779','echo','scheduled',0,3,'mail',0,0,0,0,0,1,0,0,NULL,NULL,1.7987204216262614727e+09,4.6369604216260471344e+09,NULL,NULL,NULL,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"value":3}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177f13013cfdcd7749a565a7cf','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,0,'dc0415be308b',NULL,1.79872042165204358101e+09,1.79872042165204358101e+09,1.79872042165204358101e+09,1.79872042165485906601e+09,4636960421.65486,NULL,2838240000.0,NULL,NULL,NULL,'yearly','2026-12-31T12:33:41.652044+00:00 UTC',NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'4','{"value":4}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177f1d01b8207eeb0c38e42c55','echo','failed',0,0,'mail',1,0,0,0,0,1,0,0,'dc0415be308b',NULL,1.79872042166116976738e+09,1.79872042166116976738e+09,1.79872042166116976738e+09,1.79872042166375613213e+09,4.63696042166375637054e+09,NULL,2838240000.0,NULL,NULL,NULL,'nightly','2026-12-31T12:33:41.661170+00:00 Europe/Prague',NULL,0,0,0,0,NULL,NULL,NULL,NULL,'{"code":"too_few","message":"Zero is too few.","detail":"Traceback (most recent call last):\n  File \"/app/src/longtasks/worker/attempt.py\", line 84, in _run_on_loop\n    outcome = await self._call({})\n              ^^^^^^^^^^^^^^^^^^^^\n  File \"/app/src/longtasks/worker/attempt.py\", line 101, in _call\n    value = await self.definition.function(**values, **injected)\n            ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^\n  File \"/app/tests/stored/application.py\", line 25, in echo\n    raise TaskError(\"Zero is too few.\", code=\"too_few\")\nlongtasks.errors.TaskError: Zero is too few.\n"}',NULL,'{"value":0}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177f25038c597823fc47994749','long','running',0,0,'default',1,0,0,0,0,1,1,0,'dc0415be308b',NULL,1.79872042166982865334e+09,1.79872042166982865334e+09,1.79872042166982865334e+09,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":1}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177f28020605aa1fd43f97c1b4','parent','running',0,0,'default',1,0,0,0,0,1,0,0,'dc0415be308b','succeeded',1.79872042167342305183e+09,1.79872042167342305183e+09,1.79872042167342305183e+09,NULL,NULL,NULL,2838240000.0,'u1',NULL,NULL,NULL,NULL,NULL,2,1,0,0,NULL,NULL,NULL,NULL,NULL,'"all done"','{}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177f2a037a2c9be8607d95708f','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,0,'dc0415be308b',NULL,1.79872042167458081245e+09,1.79872042167458081245e+09,1.79872042167458081245e+09,1.79872042167654132843e+09,NULL,NULL,2838240000.0,'u1',NULL,NULL,NULL,NULL,'01a2cc177f28020605aa1fd43f97c1b4',0,0,0,0,NULL,NULL,NULL,NULL,NULL,'1','{"value":1}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177f2c0337546bff554480907e','long','queued',1,0,'default',0,0,0,0,0,1,1,0,NULL,NULL,1.79872042167654132843e+09,1.79872042167654132843e+09,NULL,NULL,NULL,NULL,2838240000.0,'u1',NULL,'7e9a4ee6aa5f0d10dc7775f01513a289',NULL,NULL,'01a2cc177f28020605aa1fd43f97c1b4',0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,'{"n":3}');
INSERT INTO "longtasks_tasks" VALUES('01a2cc177f31024c81387b3c82b5e3f3','echo','succeeded',0,0,'mail',1,0,0,0,0,1,0,0,'dc0415be308b',NULL,1.79872042168136167526e+09,1.79872042168136167526e+09,1.79872042168136167526e+09,1.79872042168254375458e+09,4.63696042168254375458e+09,NULL,2838240000.0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,NULL,NULL,NULL,NULL,NULL,'5','{"value":5}');
CREATE TABLE longtasks_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT longtasks_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "longtasks_version" VALUES('0001');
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
INSERT INTO "longtasks_workers" VALUES('dc0415be308b','example',15602,32,'["default","mail"]',1.79872042159278941154e+09,1.79872042159670805931e+09,1.79872042259670805931e+09,0);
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
COMMIT;
