BEGIN TRANSACTION;
CREATE TABLE dpw_acceptances (
	entry INTEGER NOT NULL, 
	replaces TEXT NOT NULL, 
	reference JSON NOT NULL, sources JSON, row_count BIGINT, 
	CONSTRAINT dpw_acceptances_pk PRIMARY KEY (entry), 
	CONSTRAINT dpw_acceptances_entry_fk FOREIGN KEY(entry) REFERENCES dpw_ledger (id)
);
CREATE TABLE dpw_alarms (
	monitor TEXT NOT NULL, 
	target INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	raised_at DATETIME NOT NULL, 
	told_at DATETIME, 
	notice JSON NOT NULL, 
	CONSTRAINT dpw_alarms_pk PRIMARY KEY (monitor, target, status)
);
CREATE TABLE dpw_counts (
	draw INTEGER NOT NULL, 
	subject TEXT NOT NULL, 
	row_count BIGINT NOT NULL, 
	noise DOUBLE NOT NULL, 
	CONSTRAINT dpw_counts_pk PRIMARY KEY (draw, subject), 
	CONSTRAINT dpw_counts_draw_fk FOREIGN KEY(draw) REFERENCES dpw_draws (id)
);
CREATE TABLE dpw_datasets (
	name TEXT NOT NULL, 
	cap TEXT NOT NULL, 
	protects TEXT NOT NULL, hides_membership BOOLEAN, delta_cap TEXT, 
	CONSTRAINT dpw_datasets_pk PRIMARY KEY (name)
);
INSERT INTO "dpw_datasets" VALUES('moved','10','row',0,'0');
INSERT INTO "dpw_datasets" VALUES('shared','10','row',0,'0');
CREATE TABLE dpw_discoveries (
	draw INTEGER NOT NULL, 
	body JSON NOT NULL, 
	CONSTRAINT dpw_discoveries_pk PRIMARY KEY (draw), 
	CONSTRAINT dpw_discoveries_draw_fk FOREIGN KEY(draw) REFERENCES dpw_draws (id)
);
CREATE TABLE dpw_draws (
	id INTEGER NOT NULL, 
	monitor TEXT NOT NULL, 
	subject TEXT, 
	attempt INTEGER NOT NULL, 
	row_count BIGINT NOT NULL, 
	settings TEXT NOT NULL, 
	CONSTRAINT dpw_draws_pk PRIMARY KEY (id), 
	CONSTRAINT dpw_draws_monitor_subject_attempt_uq UNIQUE (monitor, subject, attempt), 
	CONSTRAINT dpw_draws_settings_fk FOREIGN KEY(settings) REFERENCES dpw_settings (digest)
);
INSERT INTO "dpw_draws" VALUES(1,'moved','d0761f042141ebdfc2d43823dfe0fcc9',1,1500,'a3500cec66e14672215455e10c0d976b');
INSERT INTO "dpw_draws" VALUES(2,'moved','71649e76d8efa402dc429b3f31fca9cd',1,1500,'a3500cec66e14672215455e10c0d976b');
INSERT INTO "dpw_draws" VALUES(3,'shared','71649e76d8efa402dc429b3f31fca9cd',1,1500,'688fe15a713bb4a3453321fc0f4eaed8');
CREATE TABLE dpw_drifts (
	monitor TEXT NOT NULL, 
	body JSON, 
	CONSTRAINT dpw_drifts_pk PRIMARY KEY (monitor)
);
INSERT INTO "dpw_drifts" VALUES('moved','{"first_window": "w1", "raised_at": "2026-12-31T11:44:58.791928Z", "columns": ["x"], "announced": ["x"], "volume": false, "values": true, "readable": true, "pooled": false, "distances": {"x": 2.4449063496268004}, "quiet": []}');
INSERT INTO "dpw_drifts" VALUES('shared',NULL);
CREATE TABLE dpw_ledger (
	id INTEGER NOT NULL, 
	made_at DATETIME NOT NULL, 
	kind TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	monitor TEXT, 
	window_label TEXT, 
	draw INTEGER, 
	epsilon TEXT NOT NULL, 
	extent JSON, 
	cap TEXT NOT NULL, 
	spent TEXT NOT NULL, 
	who TEXT NOT NULL, 
	reason TEXT, 
	settings TEXT, delta TEXT, delta_cap TEXT, 
	CONSTRAINT dpw_ledger_pk PRIMARY KEY (id), 
	CONSTRAINT dpw_ledger_dataset_fk FOREIGN KEY(dataset) REFERENCES dpw_datasets (name), 
	CONSTRAINT dpw_ledger_draw_fk FOREIGN KEY(draw) REFERENCES dpw_draws (id), 
	CONSTRAINT dpw_ledger_settings_fk FOREIGN KEY(settings) REFERENCES dpw_settings (digest)
);
INSERT INTO "dpw_ledger" VALUES(1,'2026-12-31 11:44:57.800501','open','moved','moved',NULL,NULL,'0',NULL,'10','0','ada@host',NULL,NULL,NULL,'0');
INSERT INTO "dpw_ledger" VALUES(2,'2026-12-31 11:44:58.563562','release','moved','moved',NULL,1,'1','{"sources": ["3aaae5e7f7e3391443d8a10740df5aef"], "axis": "3aaae5e7f7e3391443d8a10740df5aef", "labels": ["w0"], "rows": [1500]}','10','1','ada@host','for the released profile of window w0','a3500cec66e14672215455e10c0d976b',NULL,'0');
INSERT INTO "dpw_ledger" VALUES(3,'2026-12-31 11:44:58.768929','audit','moved','moved','w1',2,'1','{"sources": ["3aaae5e7f7e3391443d8a10740df5aef"], "axis": "3aaae5e7f7e3391443d8a10740df5aef", "labels": ["w1"], "rows": [1500]}','10','1','ada@host','against the released profile of window w0','a3500cec66e14672215455e10c0d976b',NULL,'0');
INSERT INTO "dpw_ledger" VALUES(4,'2026-12-31 11:44:58.830353','link','moved','moved',NULL,NULL,'0','{"sources": ["444afb59794b08f13650a9bcae40ae4e"], "axis": "3aaae5e7f7e3391443d8a10740df5aef"}','10','1','ada@host','a new name','2ce5ade354c054dbba9ae2178cd9d7f3',NULL,'0');
INSERT INTO "dpw_ledger" VALUES(5,'2026-12-31 11:44:58.868230','open','shared','shared',NULL,NULL,'0',NULL,'10','0','ada@host',NULL,NULL,NULL,'0');
INSERT INTO "dpw_ledger" VALUES(6,'2026-12-31 11:44:58.920029','audit','shared','shared','w1',3,'1','{"sources": ["4abb35f2d2dfd8df055a8d3364375620"], "axis": "4abb35f2d2dfd8df055a8d3364375620", "labels": ["w1"], "rows": [1500]}','10','1','ada@host','against window w0','688fe15a713bb4a3453321fc0f4eaed8',NULL,'0');
CREATE TABLE dpw_monitors (
	name TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	settings TEXT NOT NULL, 
	last_run_at DATETIME NOT NULL, 
	failure TEXT, config TEXT, 
	CONSTRAINT dpw_monitors_pk PRIMARY KEY (name), 
	CONSTRAINT dpw_monitors_settings_fk FOREIGN KEY(settings) REFERENCES dpw_settings (digest)
);
INSERT INTO "dpw_monitors" VALUES('moved','moved','a3500cec66e14672215455e10c0d976b','2026-12-31 11:44:57.794556',NULL,NULL);
INSERT INTO "dpw_monitors" VALUES('shared','shared','9a4e03160e62642dc3238f9862ff826d','2026-12-31 11:44:58.990113',NULL,NULL);
CREATE TABLE dpw_outbox (
	id INTEGER NOT NULL, 
	monitor TEXT NOT NULL, 
	target INTEGER NOT NULL, 
	notice JSON NOT NULL, 
	quiet BOOLEAN NOT NULL, 
	queued_at DATETIME NOT NULL, 
	attempts INTEGER NOT NULL, 
	delivered_at DATETIME, 
	CONSTRAINT dpw_outbox_pk PRIMARY KEY (id)
);
CREATE TABLE dpw_profiles (
	draw INTEGER NOT NULL, 
	windows JSON NOT NULL, 
	body JSON NOT NULL, row_counts JSON, 
	CONSTRAINT dpw_profiles_pk PRIMARY KEY (draw), 
	CONSTRAINT dpw_profiles_draw_fk FOREIGN KEY(draw) REFERENCES dpw_draws (id)
);
INSERT INTO "dpw_profiles" VALUES(1,'["w0"]','{"rows": 1500, "epsilon": 1.0, "columns": {"x": {"counts": [0.8830751402477551, 4.8499891366652506, -0.06207411601090373, 1.9933269354043708, 3.3015855625434543, 7.200010224735399, 5.130301698718836, 2.739090010550858, 3.0380323621006564, 19.50107866931678, 14.222569375693412, 13.75805783739765, 29.89661134584243, 32.59047707233672, 42.092534448380206, 47.846932396493436, 49.687860756397534, 57.36047433249062, 67.0861142736041, 76.92876396960912, 71.0555647177215, 72.20571204200178, 81.83011002813907, 79.36271067291896, 77.59109666402642, 85.88077151046012, 81.35899690172705, 69.90984011056736, 64.85802154891192, 58.53727818915886, 46.92406482662737, 46.154643413961956, 33.98113537848771, 38.04051807788682, 20.69110631735638, 27.011304504951617, 17.779255669011306, 6.469707801955573, 13.073492404051958, 5.983925261052577, 4.301886711282169, 1.2565566082993784, 10.251051701965816, 1.5271888366170996, 3.8749995973299267, 1.7577172671582606, 2.6984651223775318, -1.9599323510482363, -16.254809738794386], "noise_variance": 16.3592000327184, "nodes": [-6.0, -3.0, -2.8636363636363638, -2.7272727272727275, -2.590909090909091, -2.4545454545454546, -2.3181818181818183, -2.1818181818181817, -2.0454545454545454, -1.9090909090909092, -1.772727272727273, -1.6363636363636365, -1.5, -1.3636363636363638, -1.2272727272727275, -1.090909090909091, -0.9545454545454546, -0.8181818181818183, -0.6818181818181821, -0.5454545454545459, -0.40909090909090917, -0.27272727272727293, -0.1363636363636367, 0.0, 0.13636363636363624, 0.2727272727272725, 0.4090909090909087, 0.545454545454545, 0.6818181818181817, 0.8181818181818179, 0.9545454545454541, 1.0909090909090908, 1.2272727272727266, 1.3636363636363633, 1.5, 1.6363636363636358, 1.7727272727272725, 1.9090909090909083, 2.045454545454545, 2.1818181818181817, 2.3181818181818175, 2.454545454545454, 2.590909090909091, 2.7272727272727266, 2.8636363636363633, 3.0, 6.0]}}, "segments": {}}','[1500]');
CREATE TABLE dpw_reserves (
	draw INTEGER NOT NULL, 
	epsilon TEXT NOT NULL, 
	terms TEXT NOT NULL, 
	CONSTRAINT dpw_reserves_pk PRIMARY KEY (draw), 
	CONSTRAINT dpw_reserves_draw_fk FOREIGN KEY(draw) REFERENCES dpw_draws (id)
);
CREATE TABLE dpw_results (
	id INTEGER NOT NULL, 
	monitor TEXT NOT NULL, 
	subject TEXT, 
	window_label TEXT, 
	window_start DOUBLE, 
	status TEXT NOT NULL, 
	audited_at DATETIME NOT NULL, 
	draw INTEGER, 
	body JSON NOT NULL, remarks JSON, 
	CONSTRAINT dpw_results_pk PRIMARY KEY (id), 
	CONSTRAINT dpw_results_draw_uq UNIQUE (draw), 
	CONSTRAINT dpw_results_draw_fk FOREIGN KEY(draw) REFERENCES dpw_draws (id)
);
INSERT INTO "dpw_results" VALUES(1,'moved','71649e76d8efa402dc429b3f31fca9cd','w1',NULL,'drift','2026-12-31 11:44:58.791928',2,'{"monitor": "moved", "window": "w1", "status": "drift", "epsilon_spent": 1.0, "replayed": false, "margin": 262.6392094637002, "explanation": {"changes": [{"columns": ["x"], "kind": "shift", "direction": "up", "segment": null, "category": null, "size": {"value": 2.755649398814844, "low": 2.4449063496268004, "high": 2.9957062410561255}, "measure": "distance", "before": {"value": -0.010234146681463415, "low": -0.10514541051560611, "high": 0.08467711715267928}, "after": {"value": 2.7454152521333803, "low": 2.33855161360037, "high": 3.1522788906663908}, "within_segments": null, "bars": [{"label": "under -1.5", "current": {"value": 0.017055308782046974, "low": 0.0, "high": 0.05868727312072234}, "reference": {"value": 0.06156878040836312, "low": 0.03746910551752546, "high": 0.08566845529920078}}, {"label": "-1.5 to -1", "current": {"value": 0.0, "low": 0.0, "high": 0.04113482867322607}, "reference": {"value": 0.09807551822628213, "low": 0.07935373508196472, "high": 0.11679730137059954}}, {"label": "-1 to -0.5", "current": {"value": 0.0, "low": 0.0, "high": 0.04113482867322607}, "reference": {"value": 0.15473077455779524, "low": 0.13323833692007225, "high": 0.17622321219551823}}, {"label": "-0.5 to 0", "current": {"value": 0.0, "low": 0.0, "high": 0.04113482867322607}, "reference": {"value": 0.18678154179286813, "low": 0.1641629843980306, "high": 0.20940009918770566}}, {"label": "0 to 0.5", "current": {"value": 0.004167083454994355, "low": 0.0, "high": 0.045425595971123896}, "reference": {"value": 0.19927628862375527, "low": 0.17623237900357075, "high": 0.22232019824393978}}, {"label": "0.5 to 1", "current": {"value": 0.011162552651882438, "low": 0.0, "high": 0.05262545777394224}, "reference": {"value": 0.14853808666077944, "low": 0.12730189001422756, "high": 0.16977428330733133}}, {"label": "1 to 1.5", "current": {"value": 0.041120937632105066, "low": 0.0, "high": 0.08341449501688342}, "reference": {"value": 0.09173919067051992, "low": 0.07336960906954526, "high": 0.11010877227149457}}, {"label": "1.5 to 2", "current": {"value": 0.07660480436863815, "low": 0.033416815348073954, "high": 0.11979279338920235}, "reference": {"value": 0.04291808443167583, "low": 0.027758055682855116, "high": 0.05807811318049654}}, {"label": "2 to 2.5", "current": {"value": 0.16765911923605192, "low": 0.12258261989515276, "high": 0.21273561857695109}, "reference": {"value": 0.014955969244061984, "low": 0.0020509918997158073, "high": 0.02786094658840816}}, {"label": "2.5 to 3", "current": {"value": 0.18327168210457617, "low": 0.13792626336266697, "high": 0.22861710084648537}, "reference": {"value": 0.010724746905217346, "low": 0.0, "high": 0.022699787389610118}}, {"label": "3 to 3.5", "current": {"value": 0.09844799186194948, "low": 0.0547551865105676, "high": 0.14214079721333137}, "reference": {"value": 0.00037709100497219125, "low": 0.0, "high": 0.003548383627152466}}, {"label": "3.5 to 4", "current": {"value": 0.0722588038288968, "low": 0.029175343032700293, "high": 0.1153422646250933}, "reference": {"value": 0.00037709100497219125, "low": 0.0, "high": 0.003548383627152466}}, {"label": "4 to 4.5", "current": {"value": 0.10017966703851523, "low": 0.05644828570215688, "high": 0.1439110483748736}, "reference": {"value": 0.00037709100497219125, "low": 0.0, "high": 0.003548383627152466}}, {"label": "4.5 and over", "current": {"value": 0.12290818837125979, "low": 0.07868970543618907, "high": 0.16712667130633052}, "reference": {"value": 0.0018156844450409931, "low": 0.0, "high": 0.00876914061442891}}], "summary": "x moved up by about 2.76 (2.44 to 3.00): its mean went from -0.01 to 2.75."}], "confidence": 0.95, "wrong_name_rate": 1e-06, "epsilon": 0.391699250014}, "readings": [{"column": "x", "tolerance": 0.5, "measure": "distance", "distance": {"value": 2.755649398814844, "low": 2.4449063496268004, "high": 2.9957062410561255}, "change": {"value": 2.755649398814844, "low": 2.4449063496268004, "high": 3.0676017735137115}, "category": null, "direction": "up", "missing": {"value": 0.021601442387334916, "low": 0.0, "high": 0.07720594573959981}, "invalid": {"value": 0.00987159446639576, "low": 0.0, "high": 0.0652285547203498}, "clipped_to": null, "within_tolerance": false, "coarse": false, "measured_in": null}], "since": null, "invalid_columns": [], "failed_checks": [], "reference": "the released profile of window w0", "method": "omnibus", "alpha": 1e-06, "dataset": "moved", "budget_left": 9.0, "notes": [], "audited_at": "2026-12-31T11:44:58.791928Z", "drifted_columns": ["x"]}',NULL);
INSERT INTO "dpw_results" VALUES(2,'shared','71649e76d8efa402dc429b3f31fca9cd','w1',NULL,'ok','2026-12-31 11:44:58.943980',3,'{"monitor": "shared", "window": "w1", "status": "ok", "epsilon_spent": 1.0, "replayed": false, "margin": -17.07542729358293, "explanation": null, "readings": [{"column": "x", "tolerance": 0.5, "measure": "distance", "distance": {"value": 0.013241973313375304, "low": 0.0, "high": 0.12738522899545593}, "change": {"value": -0.013241973313375304, "low": -0.10520651643122524, "high": 0.07855786392212169}, "category": null, "direction": null, "missing": {"value": 0.0, "low": 0.0, "high": 0.031265822918802894}, "invalid": {"value": 0.0, "low": 0.0, "high": 0.031265822918802894}, "clipped_to": [-3.7, 3.264705882352941], "within_tolerance": true, "coarse": false, "measured_in": null}], "since": null, "invalid_columns": [], "failed_checks": [], "reference": "window w0", "method": "omnibus", "alpha": 1e-06, "dataset": "shared", "budget_left": 9.0, "notes": [], "audited_at": "2026-12-31T11:44:58.943980Z", "drifted_columns": []}',NULL);
CREATE TABLE dpw_settings (
	digest TEXT NOT NULL, 
	body JSON NOT NULL, 
	CONSTRAINT dpw_settings_pk PRIMARY KEY (digest)
);
INSERT INTO "dpw_settings" VALUES('a3500cec66e14672215455e10c0d976b','{"data": {"query": "SELECT * FROM south", "window": {"column": "label"}}, "columns": {"x": {"bounds": [-6.0, 6.0], "tolerance": 0.5}}, "reference": {"window": "w0", "release": {"epsilon": "1"}}, "test": {"epsilon": "1", "alpha": 1e-06}}');
INSERT INTO "dpw_settings" VALUES('2ce5ade354c054dbba9ae2178cd9d7f3','{"data": {"query": "SELECT * FROM renamed", "window": {"column": "label"}}, "columns": {"x": {"bounds": [-6.0, 6.0], "tolerance": 0.5}}, "reference": {"window": "w0", "release": {"epsilon": "1"}}, "test": {"epsilon": "1", "alpha": 1e-06}}');
INSERT INTO "dpw_settings" VALUES('688fe15a713bb4a3453321fc0f4eaed8','{"data": {"query": "SELECT * FROM north", "window": {"column": "label"}}, "columns": {"x": {"bounds": [-6.0, 6.0], "tolerance": 0.5}}, "reference": {"window": "w0", "public": true}, "test": {"epsilon": "1", "alpha": 1e-06}}');
INSERT INTO "dpw_settings" VALUES('9a4e03160e62642dc3238f9862ff826d','{"data": {"query": "SELECT * FROM south", "window": {"column": "label"}}, "columns": {"x": {"bounds": [-6.0, 6.0], "tolerance": 0.5}}, "reference": {"window": "w0", "public": true}, "test": {"epsilon": "1", "alpha": 1e-06}}');
CREATE TABLE dpw_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT dpw_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "dpw_version" VALUES('0002');
CREATE INDEX dpw_ledger_dataset_id_ix ON dpw_ledger (dataset, id);
CREATE INDEX dpw_results_monitor_subject_ix ON dpw_results (monitor, subject);
CREATE INDEX dpw_outbox_monitor_delivered_at_ix ON dpw_outbox (monitor, delivered_at);
COMMIT;
