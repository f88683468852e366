"""Frequent words that identify a language. They are matched without case and accents.

A strong marker is rare in English notes. A weak one occurs in names and loan phrases, such as "de" and "la".
"""

ENGLISH = """
    the and with without was were has have had not denies denied she his this that from for are there which
    who will been but or of to never nil none normal negative history patient's pain left right
"""

# By language: the strong markers, then the weak ones.
OTHER_LANGUAGES = {
    "Spanish": (
        """paciente niega refiere presenta tiene descarta fiebre antecedentes madre padre anos hace desde
        tambien pero fue esta porque ningun ninguna tampoco muy signos evidencia tratamiento derecho
        derecha izquierdo izquierda una sin observa observan aprecia aprecian hallazgos derrame""",
        "con de del el la las los en se por que para al hay un y su ni es dolor",
    ),
    "Portuguese": (
        """paciente nao nega refere apresenta febre tem uma foi anos sinais ausencia tambem
        tratamento direito direita esquerdo esquerda doente queixas""",
        "sem com de da dos das em ao que para por se um ou dor",
    ),
    "French": (
        """avec aucun aucune dans une pour sont etait ete fievre douleur douleurs patiente traitement gauche
        droite depuis signe signes mere pere cette elle qui epanchement pas""",
        "sans de du des le la les et en est au aux sur il ne un par",
    ),
    "German": (
        """kein keine keinen keiner keinem nicht ohne und eine einer einem einen auf bei nach wurde sich
        hinweis nachweis anhalt schmerzen fieber patientin seit zeigt verneint zur zum oder ist sind""",
        "der die das des den dem mit von im ein zu fur",
    ),
    "Italian": (
        """paziente senza nessun nessuna nega della delle degli dello nella sono febbre dolore assenza segni
        anni destra sinistra riferisce una""",
        "di il la le con che del al un si da lo gli",
    ),
    "Dutch": (
        """geen niet zonder het een heeft zijn voor naar werd koorts pijn klachten sinds aanwijzingen ook
        bij""",
        "de van en te met aan dat",
    ),
    "Swedish, Danish or Norwegian": (
        "ingen inga ikke inte utan uden uten och ikkje feber smerter smarta tecken tegn patienten eller",
        "og att ved som det en",
    ),
    "Polish": ("nie bez brak jest oraz pacjent pacjentka cech sie goraczki objawow neguje", "ze"),
    "Turkish": ("yok yoktur hasta hastanin bir icin ile degil saptanmadi izlenmedi mevcut", "var"),
}
