import json
import os
from types import SimpleNamespace

K = SimpleNamespace(
    free=0.7,
    lever=0.02,
    slack=0.4,
    misfit=0.25,
    barred=12.0,
    crowd=0.004,
    approach=0.5,
    afinal=0.5,
    goal=1.5,
    gfinal=0.3,
    fine=0.01,
    fine_yaw=0.3,
    doubt=0.2,
    others_clear=0.7,
    others_arr=0.1,
    placed=2.0,
    sweep=0.5,
    tall=0.3,
    stuck_s=6.0,
    fade=0.95,
    dud_gain=0.003,
    dud_tip=0.03,
    due=0.03,
    idle_s=14.0,
    topple=0.03,
    stray=2.0,
    turnover=0.03,
    topple_h=0.5,
    temp=0.03,
    hyst=0.06,
)
vars(K).update(json.loads(os.environ.get("KNOBS", "{}")))
