BEGIN TRANSACTION;
CREATE TABLE dpw_acceptances (
	entry INTEGER NOT NULL, 
	replaces TEXT NOT NULL, 
	reference JSON NOT NULL, 
	CONSTRAINT dpw_acceptances_pk PRIMARY KEY (entry), 
	CONSTRAINT dpw_acceptances_entry_fk FOREIGN KEY(entry) REFERENCES dpw_ledger (id)
);
INSERT INTO "dpw_acceptances" VALUES(11,'d35bb2f75b03356e6c73b9180aa6fd51','{"window": "2024-01-03"}');
CREATE TABLE dpw_alarms (
	monitor TEXT NOT NULL, 
	target INTEGER NOT NULL, 
	status TEXT NOT NULL, 
	raised_at DATETIME NOT NULL, 
	told_at DATETIME, 
	notice JSON NOT NULL, 
	CONSTRAINT dpw_alarms_pk PRIMARY KEY (monitor, target, status)
);
INSERT INTO "dpw_alarms" VALUES('released',0,'drift','2026-12-25 19:53:04.786966','2026-12-25 19:53:04.786966','{"status": "drift", "at": "2026-12-25T19:53:04.786966Z", "window": "w2", "reference": "the released profile of window w0", "columns": ["x"], "details": ["x became more spread out, by a distance of about 3.11 (2.66 to 3.42)."], "ended": [], "standing_since": null}');
CREATE TABLE dpw_datasets (
	name TEXT NOT NULL, 
	cap TEXT NOT NULL, 
	protects TEXT NOT NULL, 
	CONSTRAINT dpw_datasets_pk PRIMARY KEY (name)
);
INSERT INTO "dpw_datasets" VALUES('d','12','row');
INSERT INTO "dpw_datasets" VALUES('people','10','person');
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
INSERT INTO "dpw_draws" VALUES(1,'released','cc20c52127f272d100c9e7fb47ad9a3c',1,1500,'d19443ec187506cdbf14440a8c6d3a74');
INSERT INTO "dpw_draws" VALUES(2,'released','71649e76d8efa402dc429b3f31fca9cd',1,1500,'d19443ec187506cdbf14440a8c6d3a74');
INSERT INTO "dpw_draws" VALUES(3,'released','eb8d5a6a0c9c35bd60d217df8b7d25e2',1,1500,'d19443ec187506cdbf14440a8c6d3a74');
INSERT INTO "dpw_draws" VALUES(4,'accepted','2adb781af110dca5a2a13de9c1be47b2',1,1500,'4a70dbc506b7bed8b24f014c5b061b4a');
INSERT INTO "dpw_draws" VALUES(5,'accepted','1e00f74286f913e99d691e110a846748',1,1500,'4a70dbc506b7bed8b24f014c5b061b4a');
INSERT INTO "dpw_draws" VALUES(6,'accepted','b6421f8effb10576518059aff283c690',1,1500,'4a70dbc506b7bed8b24f014c5b061b4a');
INSERT INTO "dpw_draws" VALUES(7,'people','71649e76d8efa402dc429b3f31fca9cd',1,1500,'ddbf3d20ef424afa1c6764c267e8cea2');
INSERT INTO "dpw_draws" VALUES(8,'people','eb8d5a6a0c9c35bd60d217df8b7d25e2',1,1500,'ddbf3d20ef424afa1c6764c267e8cea2');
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
	settings TEXT, 
	CONSTRAINT dpw_ledger_pk PRIMARY KEY (id), 
	CONSTRAINT dpw_ledger_dataset_fk FOREIGN KEY(dataset) REFERENCES dpw_datasets (name), 
	CONSTRAINT dpw_ledger_draw_fk FOREIGN KEY(draw) REFERENCES dpw_draws (id), 
	CONSTRAINT dpw_ledger_settings_fk FOREIGN KEY(settings) REFERENCES dpw_settings (digest)
);
INSERT INTO "dpw_ledger" VALUES(1,'2026-12-25 19:53:02.890378','open','d','released',NULL,NULL,'0',NULL,'10','0','ada@host',NULL,NULL);
INSERT INTO "dpw_ledger" VALUES(2,'2026-12-25 19:53:04.506830','release','d','released',NULL,1,'2','{"axis": "74a6206b8c9fef7a1ff8901b636576d1", "labels": ["w0"]}','10','2','ada@host','for the released profile of window w0','d19443ec187506cdbf14440a8c6d3a74');
INSERT INTO "dpw_ledger" VALUES(3,'2026-12-25 19:53:04.672289','audit','d','released','w1',2,'1','{"axis": "74a6206b8c9fef7a1ff8901b636576d1", "labels": ["w1"]}','10','2','ada@host','against the released profile of window w0','d19443ec187506cdbf14440a8c6d3a74');
INSERT INTO "dpw_ledger" VALUES(4,'2026-12-25 19:53:04.754096','audit','d','released','w2',3,'1','{"axis": "74a6206b8c9fef7a1ff8901b636576d1", "labels": ["w2"]}','10','2','ada@host','against the released profile of window w0','d19443ec187506cdbf14440a8c6d3a74');
INSERT INTO "dpw_ledger" VALUES(5,'2026-12-25 19:53:05.125554','audit','d','accepted','2024-01-01',4,'2','{"axis": "051b52cb13b113427e1b6d7c2a6c1405", "spans": [[1704067200000000, 1704153600000000]]}','10','4','ada@host','against the declared distribution','4a70dbc506b7bed8b24f014c5b061b4a');
INSERT INTO "dpw_ledger" VALUES(6,'2026-12-25 19:53:05.220277','audit','d','accepted','2024-01-02',5,'2','{"axis": "051b52cb13b113427e1b6d7c2a6c1405", "spans": [[1704153600000000, 1704240000000000]]}','10','4','ada@host','against the declared distribution','4a70dbc506b7bed8b24f014c5b061b4a');
INSERT INTO "dpw_ledger" VALUES(7,'2026-12-25 19:53:05.284750','audit','d','accepted','2024-01-03',6,'2','{"axis": "051b52cb13b113427e1b6d7c2a6c1405", "spans": [[1704240000000000, 1704326400000000]]}','10','4','ada@host','against the declared distribution','4a70dbc506b7bed8b24f014c5b061b4a');
INSERT INTO "dpw_ledger" VALUES(8,'2026-12-25 19:53:05.548529','open','people','people',NULL,NULL,'0',NULL,'10','0','ada@host',NULL,NULL);
INSERT INTO "dpw_ledger" VALUES(9,'2026-12-25 19:53:05.704993','audit','people','people','w1',7,'1','{"axis": "e33aebe466deb2db4612d54d99169b2c", "labels": ["w1"], "max_windows": 2, "basis": "ae201251404151199348ebd0149ffd78"}','10','1','ada@host','against window w0','ddbf3d20ef424afa1c6764c267e8cea2');
INSERT INTO "dpw_ledger" VALUES(10,'2026-12-25 19:53:05.808536','audit','people','people','w2',8,'1','{"axis": "e33aebe466deb2db4612d54d99169b2c", "labels": ["w2"], "max_windows": 2, "basis": "c6529cdd3dfe2fb98b98e568f68da107"}','10','2','ada@host','against window w0','ddbf3d20ef424afa1c6764c267e8cea2');
INSERT INTO "dpw_ledger" VALUES(11,'2026-12-25 19:53:05.949510','accept','d','accepted','2024-01-03',NULL,'0',NULL,'10','4','ada@host','a new sensor','30e6531daec11b728bda141de42561d3');
INSERT INTO "dpw_ledger" VALUES(12,'2026-12-25 19:53:05.992536','raise','d',NULL,NULL,NULL,'0',NULL,'12','4','ada@host','approved',NULL);
CREATE TABLE dpw_monitors (
	name TEXT NOT NULL, 
	dataset TEXT NOT NULL, 
	settings TEXT NOT NULL, 
	last_run_at DATETIME NOT NULL, 
	failure TEXT, 
	CONSTRAINT dpw_monitors_pk PRIMARY KEY (name), 
	CONSTRAINT dpw_monitors_settings_fk FOREIGN KEY(settings) REFERENCES dpw_settings (digest)
);
INSERT INTO "dpw_monitors" VALUES('released','d','d19443ec187506cdbf14440a8c6d3a74','2026-12-25 19:53:02.879178',NULL);
INSERT INTO "dpw_monitors" VALUES('accepted','d','4a70dbc506b7bed8b24f014c5b061b4a','2026-12-25 19:53:05.010781',NULL);
INSERT INTO "dpw_monitors" VALUES('people','people','ddbf3d20ef424afa1c6764c267e8cea2','2026-12-25 19:53:05.547406',NULL);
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
INSERT INTO "dpw_outbox" VALUES(1,'released',0,'{"status": "ok", "at": "2026-12-25T19:53:04.702083Z", "window": "w1", "reference": "the released profile of window w0", "columns": [], "details": [], "ended": [], "standing_since": null}',1,'2026-12-25 19:53:04.725323',1,NULL);
INSERT INTO "dpw_outbox" VALUES(2,'released',0,'{"status": "drift", "at": "2026-12-25T19:53:04.786966Z", "window": "w2", "reference": "the released profile of window w0", "columns": ["x"], "details": ["x became more spread out, by a distance of about 3.11 (2.66 to 3.42)."], "ended": [], "standing_since": null}',0,'2026-12-25 19:53:04.794836',1,NULL);
CREATE TABLE dpw_profiles (
	draw INTEGER NOT NULL, 
	windows JSON NOT NULL, 
	body JSON NOT NULL, 
	CONSTRAINT dpw_profiles_pk PRIMARY KEY (draw), 
	CONSTRAINT dpw_profiles_draw_fk FOREIGN KEY(draw) REFERENCES dpw_draws (id)
);
INSERT INTO "dpw_profiles" VALUES(1,'["w0"]','{"rows": 1500, "epsilon": 2.0, "columns": {"x": {"counts": [0.2425016246084946, 2.4097398601487203, -0.03646324208066029, 4.786371357719435, 1.878770004721409, 0.2365749939464926, -1.033380172952388, 0.10761708714049954, 1.1359469940077318, -2.470784535799921, 1.1628482629288135, 0.4773361239454248, 0.5851372519640577, -0.3161174329788063, 0.8992583630351636, 0.6571615925562975, 0.5169528801281128, 2.406843130052434, 0.466620130879102, -0.28941207901944677, -0.3502164465458228, 1.3519526341969077, 0.8842513778114515, -1.2521297984469137, 3.122261393561304, 2.366378917249158, 0.5645164014157494, 0.8908718530243975, 3.6733760705741574, 4.714830438306174, 5.666502775460051, 3.8963308041714333, 3.4004567652199884, 7.429980046580605, 10.448035512456515, 15.165913905767653, 12.068513015612998, 15.622369970992136, 21.313473833864382, 24.636485956549222, 32.38813558336045, 27.471282809589038, 38.897348974722625, 34.31753448791866, 33.334001273334046, 44.28822509015642, 39.36833121530563, 35.45697930897193, 38.70449188254507, 39.21855650492918, 28.768546185778167, 38.699949936943646, 26.770845978170623, 20.972169684436636, 25.00699566494979, 20.953777973442353, 16.1861800888317, 18.588339856207465, 14.687743243516962, 10.326074481148554, 10.451546064002343, 8.31116029874877, 10.05044414482123, 6.267613953952793, 6.492333354052731, 2.5337409306482694, 0.6812446190206871, 3.705202583220494, 11.457840054337801, 5.2283839409145045, 12.693658335204704, 13.924926984522198, 11.124016672144036, 24.857699518883532, 23.332732102037426, 22.197742397215297, 35.25929677427347, 42.46268704078521, 31.513374853157153, 32.91212827161659, 34.5066707089825, 33.96085518527423, 35.51654527194225, 45.990667831766494, 33.73050818078791, 30.424192225354393, 35.16990113462703, 30.72333615675605, 29.09382096255691, 29.452027527153227, 21.385387283899124, 15.310510884076455, 17.537168324467498, 18.018406398951832, 7.169699277469474, 10.640531443900324, 4.9164557863449145, 5.204484217196467, 2.4764523435961148, 1.7269991914939151, 1.7559227520850038, -0.5608591285966911, 2.8543287080254323, 2.209792177697107, 0.19131650561623068, -0.21395830004272753, -0.055383142427299796, -0.7199458360870299, -0.739048602278666, -0.254800607218304, 0.07344542554407658, -0.7673769645777228, -0.04544622210325135, -3.2960888483853985, -1.5863968970425804, 1.2744256839725374, -0.20478560383484348, -0.670723612652744, 0.5785233807542793, 0.03800391891888481, -0.12324849694522443, -0.6693803451721164, -0.3971566181786582, -3.3723986625311837, -0.44251744084226424, 0.7988209489116009, -0.9691076546657603, -0.8125094008568594, 0.11209209368355998, -1.1476489589391856, -0.7764340213263455], "noise_variance": 2.0040020040080044}}}');
CREATE TABLE dpw_results (
	id INTEGER NOT NULL, 
	monitor TEXT NOT NULL, 
	subject TEXT, 
	window_label TEXT, 
	window_start DOUBLE, 
	status TEXT NOT NULL, 
	audited_at DATETIME NOT NULL, 
	draw INTEGER, 
	body JSON NOT NULL, 
	CONSTRAINT dpw_results_pk PRIMARY KEY (id), 
	CONSTRAINT dpw_results_draw_uq UNIQUE (draw), 
	CONSTRAINT dpw_results_draw_fk FOREIGN KEY(draw) REFERENCES dpw_draws (id)
);
INSERT INTO "dpw_results" VALUES(1,'released','71649e76d8efa402dc429b3f31fca9cd','w1',NULL,'ok','2026-12-25 19:53:04.702083',2,'{"monitor": "released", "window": "w1", "status": "ok", "epsilon_spent": 1.0, "replayed": false, "margin": -44.32175955123707, "explanation": null, "invalid_columns": [], "failed_checks": [], "reference": "the released profile of window w0", "method": "omnibus", "alpha": 1e-06, "dataset": "d", "budget_left": 8.0, "notes": [], "audited_at": "2026-12-25T19:53:04.702083Z", "drifted_columns": []}');
INSERT INTO "dpw_results" VALUES(2,'released','eb8d5a6a0c9c35bd60d217df8b7d25e2','w2',NULL,'drift','2026-12-25 19:53:04.786966',3,'{"monitor": "released", "window": "w2", "status": "drift", "epsilon_spent": 1.0, "replayed": false, "margin": 242.96899325787382, "explanation": {"changes": [{"columns": ["x"], "kind": "spread", "direction": "up", "category": null, "size": {"value": 3.1143452793057906, "low": 2.6695430358956087, "high": 3.4179935095148757}, "measure": "distance", "bars": [{"label": "under -5.937", "current": {"value": 0.0028854490694738355, "low": 0.0, "high": 0.040633769381645306}, "reference": {"value": 0.00016166774973899639, "low": 0.0, "high": 0.003359629074175518}}, {"label": "-5.937 to -4.312", "current": {"value": 0.012683381451106679, "low": 0.0, "high": 0.05074508509852935}, "reference": {"value": 0.005949064368473873, "low": 0.0, "high": 0.014838827045259703}}, {"label": "-4.312 to -2.716", "current": {"value": 0.0, "low": 0.0, "high": 0.03303424304600429}, "reference": {"value": 0.007562958997915665, "low": 0.0, "high": 0.01667701536451937}}, {"label": "-2.716 to -1.291", "current": {"value": 0.0, "low": 0.0, "high": 0.03313292566442471}, "reference": {"value": 0.08595142729905314, "low": 0.06972977151620896, "high": 0.10217308308189732}}, {"label": "-1.291 to -0.274", "current": {"value": 0.0043744978859712414, "low": 0.0, "high": 0.042171031484667}, "reference": {"value": 0.30512281948781694, "low": 0.28063587245834193, "high": 0.32960976651729196}}, {"label": "-0.274 to 0.012", "current": {"value": 0.0030567294398943764, "low": 0.0, "high": 0.04081060635633584}, "reference": {"value": 0.11388541315917305, "low": 0.0960050690812092, "high": 0.1317657572371369}}, {"label": "0.012 to 0.446", "current": {"value": 0.0, "low": 0.0, "high": 0.021350736521947238}, "reference": {"value": 0.15895920391714433, "low": 0.13889553411407318, "high": 0.17902287372021547}}, {"label": "0.446 to 1.59", "current": {"value": 0.07454100464308726, "low": 0.03469967456787235, "high": 0.11438233471830217}, "reference": {"value": 0.27211770108319544, "low": 0.24835475975769405, "high": 0.2958806424086968}}, {"label": "1.59 to 3.061", "current": {"value": 0.4421032160704356, "low": 0.3973046701516623, "high": 0.4869017619892089}, "reference": {"value": 0.04942713199883174, "low": 0.035893713943560696, "high": 0.06296055005410278}}, {"label": "3.061 to 4.687", "current": {"value": 0.4299103495169419, "low": 0.3851433082441102, "high": 0.4746773907897736}, "reference": {"value": 0.0, "low": 0.0, "high": 0.0031976590231549435}}, {"label": "4.687 and over", "current": {"value": 0.05616517410645483, "low": 0.016818089909006607, "high": 0.09551225830390306}, "reference": {"value": 0.0, "low": 0.0, "high": 0.003933323848951601}}], "summary": "x became more spread out, by a distance of about 3.11 (2.66 to 3.42)."}], "confidence": 0.95, "wrong_name_rate": 1e-06, "epsilon": 0.4}, "invalid_columns": [], "failed_checks": [], "reference": "the released profile of window w0", "method": "omnibus", "alpha": 1e-06, "dataset": "d", "budget_left": 8.0, "notes": [], "audited_at": "2026-12-25T19:53:04.786966Z", "drifted_columns": ["x"]}');
INSERT INTO "dpw_results" VALUES(3,'accepted','2adb781af110dca5a2a13de9c1be47b2','2024-01-01',1704067200.0,'ok','2026-12-25 19:53:05.188237',4,'{"monitor": "accepted", "window": "2024-01-01", "status": "ok", "epsilon_spent": 2.0, "replayed": false, "margin": -72.14041078754802, "explanation": null, "invalid_columns": [], "failed_checks": [], "reference": "the declared distribution", "method": "omnibus", "alpha": 1e-06, "dataset": "d", "budget_left": 6.0, "notes": [], "audited_at": "2026-12-25T19:53:05.188237Z", "drifted_columns": []}');
INSERT INTO "dpw_results" VALUES(4,'accepted','1e00f74286f913e99d691e110a846748','2024-01-02',1704153600.0,'ok','2026-12-25 19:53:05.255116',5,'{"monitor": "accepted", "window": "2024-01-02", "status": "ok", "epsilon_spent": 2.0, "replayed": false, "margin": -68.1981919422284, "explanation": null, "invalid_columns": [], "failed_checks": [], "reference": "the declared distribution", "method": "omnibus", "alpha": 1e-06, "dataset": "d", "budget_left": 6.0, "notes": [], "audited_at": "2026-12-25T19:53:05.255116Z", "drifted_columns": []}');
INSERT INTO "dpw_results" VALUES(5,'accepted','b6421f8effb10576518059aff283c690','2024-01-03',1704240000.0,'drift','2026-12-25 19:53:05.341259',6,'{"monitor": "accepted", "window": "2024-01-03", "status": "drift", "epsilon_spent": 2.0, "replayed": false, "margin": 539.6164007862967, "explanation": {"changes": [{"columns": ["x"], "kind": "spread", "direction": "up", "category": null, "size": {"value": 3.031386702873705, "low": 2.8669506595336625, "high": 3.1450369840592627}, "measure": "distance", "bars": [{"label": "under -5", "current": {"value": 0.0, "low": 0.0, "high": 0.01859472014438197}, "reference": {"value": 2.538065996837678e-07, "low": 2.538065996837678e-07, "high": 2.538065996837678e-07}}, {"label": "-5 to -4", "current": {"value": 0.005518844931727901, "low": 0.0, "high": 0.0250623719052916}, "reference": {"value": 2.9891377518647703e-05, "low": 2.9891377518647703e-05, "high": 2.9891377518647703e-05}}, {"label": "-4 to -3", "current": {"value": 0.0, "low": 0.0, "high": 0.014591974251946867}, "reference": {"value": 0.0012193687469264861, "low": 0.0012193687469264861, "high": 0.0012193687469264861}}, {"label": "-3 to -2", "current": {"value": 0.0, "low": 0.0, "high": 0.017704895697630327}, "reference": {"value": 0.021185508879381514, "low": 0.021185508879381514, "high": 0.021185508879381514}}, {"label": "-2 to -1", "current": {"value": 0.0, "low": 0.0, "high": 0.011532062802792963}, "reference": {"value": 0.1355099506883718, "low": 0.1355099506883718, "high": 0.1355099506883718}}, {"label": "-1 to 0", "current": {"value": 0.0006013349809829654, "low": 0.0, "high": 0.01982857070888694}, "reference": {"value": 0.34201835901229805, "low": 0.34201835901229805, "high": 0.34201835901229805}}, {"label": "0 to 1", "current": {"value": 0.020491252276159267, "low": 3.340149257389721e-05, "high": 0.04094910305974464}, "reference": {"value": 0.34066833678706154, "low": 0.34066833678706154, "high": 0.34066833678706154}}, {"label": "1 to 2", "current": {"value": 0.13464367788496212, "low": 0.10896053633505068, "high": 0.16032681943487356}, "reference": {"value": 0.13629809798558223, "low": 0.13629809798558223, "high": 0.13629809798558223}}, {"label": "2 to 3", "current": {"value": 0.344649662755815, "low": 0.3141728454911181, "high": 0.37512648002051185}, "reference": {"value": 0.02163994157097937, "low": 0.02163994157097937, "high": 0.02163994157097937}}, {"label": "3 to 4", "current": {"value": 0.3027548205925502, "low": 0.27286891911386163, "high": 0.3326407220712388}, "reference": {"value": 0.0013969948265183385, "low": 0.0013969948265183385, "high": 0.0013969948265183385}}, {"label": "4 to 5", "current": {"value": 0.16118400396130605, "low": 0.1346111504673024, "high": 0.1877568574553097}, "reference": {"value": 3.297235475618887e-05, "low": 3.297235475618887e-05, "high": 3.297235475618887e-05}}, {"label": "5 and over", "current": {"value": 0.02533184732899493, "low": 0.004592934014298451, "high": 0.04607076064369141}, "reference": {"value": 3.2396400617695775e-07, "low": 3.2396400617695775e-07, "high": 3.2396400617695775e-07}}], "summary": "x became more spread out, by a distance of about 3.03 (2.86 to 3.15)."}], "confidence": 0.95, "wrong_name_rate": 1e-06, "epsilon": 0.8}, "invalid_columns": [], "failed_checks": [], "reference": "the declared distribution", "method": "omnibus", "alpha": 1e-06, "dataset": "d", "budget_left": 6.0, "notes": [], "audited_at": "2026-12-25T19:53:05.341259Z", "drifted_columns": ["x"]}');
INSERT INTO "dpw_results" VALUES(6,'people','71649e76d8efa402dc429b3f31fca9cd','w1',NULL,'ok','2026-12-25 19:53:05.770254',7,'{"monitor": "people", "window": "w1", "status": "ok", "epsilon_spent": 1.0, "replayed": false, "margin": -39.05012120962718, "explanation": null, "invalid_columns": [], "failed_checks": [], "reference": "window w0", "method": "omnibus", "alpha": 1e-06, "dataset": "people", "budget_left": 9.0, "notes": [], "audited_at": "2026-12-25T19:53:05.770254Z", "drifted_columns": []}');
INSERT INTO "dpw_results" VALUES(7,'people','eb8d5a6a0c9c35bd60d217df8b7d25e2','w2',NULL,'drift','2026-12-25 19:53:05.863596',8,'{"monitor": "people", "window": "w2", "status": "drift", "epsilon_spent": 1.0, "replayed": false, "margin": 259.88361227889817, "explanation": {"changes": [{"columns": ["x"], "kind": "shift", "direction": "up", "category": null, "size": {"value": 3.1903726253144127, "low": 2.8998145044504566, "high": 3.398831662001245}, "measure": "distance", "bars": [{"label": "under -5", "current": {"value": 0.0, "low": 0.0, "high": 0.0}, "reference": {"value": 0.0, "low": 0.0, "high": 0.018000739204615944}}, {"label": "-5 to -4", "current": {"value": 0.008426996168681545, "low": 0.0, "high": 0.04635367534207298}, "reference": {"value": 0.0, "low": 0.0, "high": 0.01862435304788644}}, {"label": "-4 to -3", "current": {"value": 0.0, "low": 0.0, "high": 0.03685001930539726}, "reference": {"value": 0.0, "low": 0.0, "high": 0.02872849221630982}}, {"label": "-3 to -2", "current": {"value": 0.0, "low": 0.0, "high": 0.034823314227333674}, "reference": {"value": 0.016173704554901455, "low": 0.0, "high": 0.05434486760700026}}, {"label": "-2 to -1", "current": {"value": 0.0, "low": 0.0, "high": 0.03477431875078498}, "reference": {"value": 0.15404534918069254, "low": 0.11237115962514231, "high": 0.19571953873624276}}, {"label": "-1 to 0", "current": {"value": 0.006220910187226415, "low": 0.0, "high": 0.04407693440130114}, "reference": {"value": 0.36051750596580634, "low": 0.3160930768518201, "high": 0.4049419350797926}}, {"label": "0 to 1", "current": {"value": 0.02204202146597514, "low": 0.0, "high": 0.06039468207748171}, "reference": {"value": 0.3328986896190843, "low": 0.28868889606481385, "high": 0.37710848317335477}}, {"label": "1 to 2", "current": {"value": 0.1363006105404222, "low": 0.09499445697634787, "high": 0.17760676410449652}, "reference": {"value": 0.12962503349084345, "low": 0.08846325793033841, "high": 0.1707868090513485}}, {"label": "2 to 3", "current": {"value": 0.33335948075345634, "low": 0.2891457352538848, "high": 0.37757322625302786}, "reference": {"value": 0.017096109893104335, "low": 0.0, "high": 0.055296011498483816}}, {"label": "3 to 4", "current": {"value": 0.3316774520400749, "low": 0.28747819357043686, "high": 0.375876710509713}, "reference": {"value": 0.007327231671920913, "low": 0.0, "high": 0.04521874595160701}}, {"label": "4 to 5", "current": {"value": 0.18785920924803218, "low": 0.14554527588835103, "high": 0.23017314260771332}, "reference": {"value": 0.00686192172967638, "low": 0.0, "high": 0.04473852330786081}}, {"label": "5 and over", "current": {"value": 0.0, "low": 0.0, "high": 0.028434752083449144}, "reference": {"value": 0.028783442102348213, "low": 0.0, "high": 0.06734072658446116}}], "summary": "x moved up by about 3.19 (2.89 to 3.40)."}], "confidence": 0.95, "wrong_name_rate": 1e-06, "epsilon": 0.4}, "invalid_columns": [], "failed_checks": [], "reference": "window w0", "method": "omnibus", "alpha": 1e-06, "dataset": "people", "budget_left": 8.0, "notes": [], "audited_at": "2026-12-25T19:53:05.863596Z", "drifted_columns": ["x"]}');
CREATE TABLE dpw_settings (
	digest TEXT NOT NULL, 
	body JSON NOT NULL, 
	CONSTRAINT dpw_settings_pk PRIMARY KEY (digest)
);
INSERT INTO "dpw_settings" VALUES('d19443ec187506cdbf14440a8c6d3a74','{"data": {"query": "SELECT * FROM visits", "window": {"column": "label"}}, "columns": {"x": {"bounds": [-6.0, 6.0], "tolerance": 0.5}}, "reference": {"window": "w0", "release": {"epsilon": "2"}}, "test": {"epsilon": "1", "alpha": 1e-06}}');
INSERT INTO "dpw_settings" VALUES('4a70dbc506b7bed8b24f014c5b061b4a','{"data": {"query": "SELECT * FROM visits", "window": {"column": "day", "every": "1d"}}, "columns": {"x": {"bounds": [-6.0, 6.0], "tolerance": 0.5}}, "reference": {"distribution": {"x": {"name": "norm"}}}, "test": {"epsilon": "2", "alpha": 1e-06}}');
INSERT INTO "dpw_settings" VALUES('ddbf3d20ef424afa1c6764c267e8cea2','{"data": {"query": "SELECT * FROM visits", "window": {"column": "label"}, "unit": {"column": "person", "max_windows": 2}}, "columns": {"x": {"bounds": [-6.0, 6.0], "tolerance": 0.5}}, "reference": {"window": "w0", "public": true}, "test": {"epsilon": "1", "alpha": 1e-06}}');
INSERT INTO "dpw_settings" VALUES('30e6531daec11b728bda141de42561d3','{"data": {"query": "SELECT * FROM visits", "window": {"column": "day", "every": "1d"}}, "columns": {"x": {"bounds": [-6.0, 6.0], "tolerance": 0.5}}, "reference": {"window": "2024-01-03"}, "test": {"epsilon": "2", "alpha": 1e-06}}');
CREATE TABLE dpw_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT dpw_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "dpw_version" VALUES('0001');
CREATE INDEX dpw_ledger_dataset_id_ix ON dpw_ledger (dataset, id);
CREATE INDEX dpw_results_monitor_subject_ix ON dpw_results (monitor, subject);
CREATE INDEX dpw_outbox_monitor_delivered_at_ix ON dpw_outbox (monitor, delivered_at);
COMMIT;
