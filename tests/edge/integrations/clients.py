"""Run by the clients' own Python: a whole life of a subject through each SDK. Arguments: port, key, three photos."""

import sys

from compreface import CompreFace
from deepstack_sdk import Face, ServerConfig

port, key, ann, ann_again, bea = sys.argv[1:]

compre = CompreFace("http://127.0.0.1", port)
recognition = compre.init_face_recognition(key)
faces, subjects = recognition.get_face_collection(), recognition.get_subjects()
assert subjects.add("Zoë B") == {"subject": "Zoë B"} and subjects.add("zoë b")["code"] == 43
added = faces.add(ann, "Zoë B")
assert faces.list()["faces"] == [added] == [faces.add(ann, "Zoë B")]
(face,) = recognition.recognize(ann_again, {"face_plugins": "landmarks,calculator", "limit": 1})["result"]
assert face["subjects"][0]["subject"] == "Zoë B" and face["subjects"][0]["similarity"] >= 0.9
assert len(face["landmarks"]) == 5 and abs(sum(value**2 for value in face["embedding"]) - 1) < 1e-3
assert recognition.recognize(bea)["result"][0]["subjects"][0]["similarity"] < 0.4
assert compre.init_face_detection(key).detect(ann_again)["result"] == [{"box": face["box"]}]
for photo, same in ((ann_again, True), (bea, False)):
    (pair,) = compre.init_face_verification(key).verify(ann, photo)["result"]
    for match in (*pair["face_matches"], *faces.verify(photo, added["image_id"])["result"]):
        assert match["similarity"] >= 0.9 if same else match["similarity"] < 0.4
assert subjects.update("Zoë B", "Ann") == {"updated": True} and subjects.list() == {"subjects": ["Ann"]}
assert faces.delete(added["image_id"]) == {**added, "subject": "Ann"} and faces.delete(added["image_id"])["code"] == 44
assert faces.add(bea, "Bea")["subject"] == "Bea" and faces.delete_all("Bea") == {"deleted": 1}
assert subjects.delete("Bea") == {"subject": "Bea"} and subjects.delete("Bea")["code"] == 42
assert subjects.delete_all() == {"deleted": 1} and subjects.list() == {"subjects": []}

deep = Face(ServerConfig(f"http://127.0.0.1:{port}", api_key=key))
assert deep.registerFace([ann, ann_again], "Ann") and list(deep.listFaces()) == ["Ann"]
assert [found.userid for found in deep.recognizeFace(ann_again)] == ["Ann"]
assert [(found.userid, found.confidence) for found in deep.recognizeFace(bea, min_confidence=0.01)] == [("unknown", 0)]
assert [found.x_min for found in deep.detectFace(ann_again)] == [face["box"]["x_min"]]
assert deep.deleteFace("Ann") and not list(deep.listFaces())
print("all held")
